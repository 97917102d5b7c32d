"""The graph and the timeline as SVG, for the board and for files."""
