"""The commands, grouped by what the user is doing."""

# The module that holds each command, in the order of the help. A trailing underscore only avoids a builtin.
COMMANDS = {
    "init": ("init",),
    "plan": ("plan",),
    "load": ("load",),
    "run": ("run",),
    "stop": ("stop",),
    "review": ("report", "approve", "reject", "note"),
    "deliver": ("diff", "deliver"),
    "follow": ("follow",),
    "tasks": ("add", "edit", "retry", "drop", "reap"),
    "claims": ("next_", "peek", "claim", "start", "touch", "release", "done", "fail", "ask", "split"),
    "query": ("list_", "show", "search", "log"),
    "status": ("tree", "status", "why", "graph", "forecast"),
    "board": ("board",),
    "serve": ("serve", "mcp"),
    "setup": ("setup",),
    "clean": ("clean",),
    "data": ("sync", "import_", "export", "doctor"),
}
# Each has its subcommands in `registries`.
GROUPS = {
    "agent": "Register agents and their skills.",
    "project": "Manage projects, whose context goes into briefs.",
    "org": "Manage organisations, whose work never mixes.",
    "token": "Manage the server's bearer tokens.",
}
# Other tools' command lines, each with its module and its help. The module's `main` reads arguments as that tool does.
OWN_PARSERS = {
    "laneq": ("coordinator.compat.laneq", "laneq's commands, on this store."),
    "queue": ("coordinator.compat.claude_queue.cli", "claude-queue's commands: a backlog for Claude Code."),
    "hook": ("coordinator.compat.claude_queue.hook", "Answer a Claude Code hook."),
}
# The help's headings.
SECTIONS = {
    "Every day": ("init", "load", "run", "status", "stop", "report", "deliver", "follow"),
    "Review work": ("diff", "approve", "reject", "retry", "note", "board"),
    "Change the plan": ("plan", "add", "edit", "drop", "sync"),
    "Look around": ("list", "show", "search", "log", "tree", "why", "graph", "forecast"),
    "Work as an agent": ("next", "peek", "claim", "start", "touch", "release", "done", "fail", "ask", "split"),
    "Connect agents": ("setup", "mcp", "serve", "token", "agent", "project", "org"),
    "Maintain the store": ("import", "export", "clean", "doctor", "reap"),
    "Other tools' commands": ("laneq", "queue", "hook"),
}
