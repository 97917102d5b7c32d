"""Records, and the rules about them that need no store."""
