"""GitHub, through its `gh` program."""
