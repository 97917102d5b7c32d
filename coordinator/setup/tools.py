"""The tools that setup supports, and the edits that each needs."""

import os
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path
from typing import Any, Literal, NamedTuple

from coordinator.compat.claude_queue import state_folder
from coordinator.setup import changes, guide, json_settings, programs, toml_settings
from coordinator.setup.changes import Change, Edit
from coordinator.setup.receipt import Receipt
from datalayer import Invalid
from datalayer.engine import location

Tool = Literal["claude", "codex", "gemini", "cursor", "laneq"]

SERVER = "jetpack"
PLUGIN = Path(state_folder.__file__).with_name("plugin")
# An agent reads only the first of its files that exists, so creating an earlier one would hide the user's.
INSTRUCTIONS = {
    "claude": ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"),
    "codex": ("AGENTS.md",),
    "gemini": ("GEMINI.md",),
    "cursor": ("AGENTS.md",),
}
STORE_VARIABLES = ["JETPACK_DB", "JETPACK_DB_TOKEN", "JETPACK_ORG", "JETPACK_AGENT"]
JOB_VARIABLES = ["JETPACK_TASK_ID", "JETPACK_TOKEN", "JETPACK_JOB"]
# Codex starts an MCP server with a nearly empty environment, and Gemini leaves out what looks like a secret.
FORWARDING: dict[str, dict[str, Any]] = {
    "codex": {"env_vars": [*STORE_VARIABLES, *JOB_VARIABLES]},
    "gemini": {"env": {name: f"${name}" for name in ("JETPACK_DB_TOKEN", *JOB_VARIABLES)}},
}
LANEQ_STORE = 'export LANEQ_DB="${LANEQ_DB:-${CODEX_Q_DB:-$HOME/.claude/laneq.db}}"\n'


class SetupResult(NamedTuple):
    changes: list[Change]
    notes: list[str]
    refusals: list[str]
    """The steps that were refused. All others were carried out."""


def set_up(tool: Tool, options: list[str], bin_folder: Path, *, undo: bool, dry_run: bool) -> SetupResult:
    """Set up a tool, or undo that. `options` are added to the `jetpack mcp` command line."""
    try:
        setup = _Setup(tool, undo)
        if tool == "laneq":
            setup.laneq(bin_folder)
        else:
            setup.agent(options, bin_folder)
        if not dry_run:
            changes.apply(setup.outcome.changes, setup.receipt)
    except OSError as error:
        raise Invalid(f"cannot change {error.filename}: {error.strerror}. Check its permissions") from None
    return setup.outcome


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).absolute()


class _Setup:
    def __init__(self, tool: Tool, undo: bool) -> None:
        self.outcome = SetupResult([], [], [])
        self.receipt = Receipt.read()
        self._tool = tool
        self._undo = undo
        self._project = location.place(Path.cwd(), str(location.own_folder() / "jetpack.db")).top.absolute()

    def agent(self, options: list[str], bin_folder: Path) -> None:
        self._guide()
        if self._tool in ("claude", "cursor"):
            file = ".mcp.json" if self._tool == "claude" else ".cursor/mcp.json"
            self._server(self._project / file, options, portable=True)
        if self._tool == "cursor":
            return
        others = self._record_project()
        if self._undo and others:
            self.outcome.notes.append(f"What is in your home folder stays, for {', '.join(others)}")
            return
        if self._tool == "codex":
            self._server(_folder("CODEX_HOME", ".codex") / "config.toml", options)
        elif self._tool == "gemini":
            self._server(_folder("GEMINI_CLI_HOME", "") / ".gemini" / "settings.json", options)
        else:
            self._plugin(_folder("CLAUDE_CONFIG_DIR", ".claude"))
            self._command(bin_folder / "claude-queue", "queue")

    def laneq(self, bin_folder: Path) -> None:
        self._command(bin_folder / "laneq", "laneq", LANEQ_STORE)

    def _command(self, path: Path, subcommand: str, preparation: str = "") -> None:
        """Install a wrapper command, or on undo remove it from every folder that it was installed in."""
        installed = sorted({*self.receipt.commands.get(path.name, ()), str(path.parent.resolve() / path.name)})
        if self._undo:
            self.receipt.commands.pop(path.name, None)
            for ours in filterfalse(programs.is_foreign, map(Path, installed)):
                self._edit(programs.command(ours, [subcommand], preparation))
        elif programs.is_foreign(path):
            self.outcome.refusals.append(f"{path} is another program. Uninstall it, or give --bin-dir, and run again")
        else:
            self.receipt.commands[path.name] = installed
            self._edit(programs.command(path, [subcommand], preparation))
            self._advise(programs.path_problem(path))

    def _edit(self, edit: Edit) -> None:
        change = changes.compute(edit, self.receipt, undo=self._undo)
        self.outcome.changes.append(change)
        # Keep the original while the file still has another tool's guide.
        if self._undo and guide.BEGIN not in (change.after or ""):
            self.receipt.originals.pop(os.path.realpath(edit.path), None)

    def _advise(self, note: str | None) -> None:
        if note and not self._undo:
            self.outcome.notes.append(note)

    def _record_project(self) -> list[str]:
        """Add this project to the receipt, or on undo remove it. Returns the other projects that use the tool."""
        known = self.receipt.projects.pop(self._tool, [])
        others = [project for project in known if project != str(self._project) and os.path.isdir(project)]
        if projects := sorted(others if self._undo else [*others, str(self._project)]):
            self.receipt.projects[self._tool] = projects
        return others

    def _guide(self) -> None:
        tool = self._tool
        paths = [self._project / name for name in INSTRUCTIONS[tool]]
        existing = list({path.resolve(): path for path in reversed(paths) if path.exists()}.values())
        preferred = next(filter(Path.exists, paths), paths[0])
        targets = existing if self._undo else [preferred]
        for path in targets:
            self._edit(
                Edit(path, "the guide", lambda text: guide.put(text, tool), lambda text: guide.remove(text, tool))
            )

    def _server(self, path: Path, options: list[str], *, portable: bool = False) -> None:
        settings = toml_settings if path.suffix == ".toml" else json_settings
        program, *arguments = programs.jetpack(portable=portable)
        entry = {"command": program, "args": [*arguments, "mcp", *options], **FORWARDING.get(self._tool, {})}
        recorded = self.receipt.servers.pop(os.path.realpath(path), entry)
        ours = (entry, recorded)

        def put(text: str) -> str:
            found = settings.get(text, SERVER)
            is_the_users = found and found not in ours
            if found == entry or is_the_users:
                return text
            return str(settings.put(text, SERVER, entry))

        def remove(text: str) -> str:
            return str(settings.remove(text, SERVER)) if settings.get(text, SERVER) in ours else text

        self._edit(Edit(path, "the MCP server", put, remove))
        left = settings.get((self.outcome.changes[-1].after or "").removeprefix(changes.BOM), SERVER)
        if left == entry:
            self.receipt.servers[os.path.realpath(path)] = entry
        elif left:
            self.outcome.notes.append(f'{path} has a "{SERVER}" server of your own, which stays as it is')

    def _plugin(self, claude: Path) -> None:
        """Install the plugin in the skills folder, from which Claude Code loads it without any change to settings."""
        folder = claude / "skills" / "jetpack-queue"
        for source in sorted(filter(Path.is_file, PLUGIN.rglob("*"))):
            self._edit(_copy(source, folder / source.relative_to(PLUGIN)))
        # Claude Code puts this folder on the PATH, so the plugin works wherever jetpack is installed.
        self._edit(programs.command(folder / "bin" / "jetpack", [])._replace(what="the plugin"))
        with suppress(Invalid, OSError):
            for name in json_settings.enabled_plugins(changes.read(claude / "settings.json") or ""):
                if name.startswith("queue@") and name != "queue@skills-dir":
                    self._advise(f"Another plugin has the name queue. Remove it: claude plugin uninstall {name}")
        old = state_folder.default_root()
        if state_folder.has_messages(old):
            self._advise(f"claude-queue has messages for this project. Bring them over: jetpack import {old}")


def _copy(source: Path, target: Path) -> Edit:
    return Edit(target, "the plugin", lambda _: source.read_text("utf-8"), lambda _: "")
