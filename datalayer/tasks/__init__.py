"""Everything that changes tasks. Each function works inside a transaction."""
