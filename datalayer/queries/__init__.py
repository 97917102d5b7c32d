"""Read-only queries over many items."""
