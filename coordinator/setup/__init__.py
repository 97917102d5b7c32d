"""`jetpack setup`: edits to other tools' files that can be repeated, previewed and taken back."""
