"""Renders records as JSON, text, diagrams and SVG pictures."""
