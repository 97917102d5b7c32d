"""claude-queue's command line, its state folders, and the plugin and hooks for Claude Code."""
