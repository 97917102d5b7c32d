"""Checking, exporting and restoring a whole store."""
