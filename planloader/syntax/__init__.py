"""Markdown, read into an outline of labelled nodes."""
