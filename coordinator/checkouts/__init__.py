"""The folders that jobs and checks run in, and the checks themselves."""
