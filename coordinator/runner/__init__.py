"""`jetpack run`: keeps workers claiming, and runs a command for each claim."""
