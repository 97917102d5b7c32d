"""Lends the user's installed packages to a checkout. They are never written to, nor lead to the user's sources."""
