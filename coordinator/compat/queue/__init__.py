"""claude-queue's command line, its state folders, and the plugin for Claude Code."""


def main(arguments: list[str]) -> int:
    from coordinator.compat.queue.cli import run  # The hooks share this package, and have no use for these.

    return run(arguments)
