"""`jetpack setup`: edits to other tools' files, which can be previewed, repeated safely and undone."""
