"""Moving plans between files and the store."""
