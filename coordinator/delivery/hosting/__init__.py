"""The delivered branch and its pull request: their names, the push, and the description."""
