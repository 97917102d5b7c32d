"""Compatibility with other tools: their command lines and file formats."""
