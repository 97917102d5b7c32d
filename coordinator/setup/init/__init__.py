"""What `jetpack init` does: finds the commands of a project, tries them, and writes them down."""
