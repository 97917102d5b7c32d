"""What must be shown before a change lands. Each kind of evidence has a file that gathers it."""
