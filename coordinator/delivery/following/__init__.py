"""Turns a pull request's failed checks and comments into tasks, and replies when those are delivered."""
