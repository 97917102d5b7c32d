"""`jetpack queue`: claude-queue's command line, with its exit codes."""

from coordinator.cli.session import print_json
from coordinator.compat.claude_queue.commands import VERSION, answer
from coordinator.compat.claude_queue.options import VALUE_OPTIONS, Options, read_command
from coordinator.compat.claude_queue.scope import Scope, open_queue
from coordinator.compat.streams import print_error, write_exactly
from datalayer import JetpackError

HELP = """\
Usage: jetpack queue [OPTIONS] COMMAND

  A backlog of messages that Claude Code takes up when its turn ends. These
  are the commands of claude-queue, and they also answer to that name.

Commands:
  add WORDS...        Queue a message, and print its id.
  add --stdin         The same, with the exact text of standard input.
  list                Show the active and the pending messages.
  count               Print how many are pending.
  peek                Print the first pending message.
  claim               Make it active, and print its id.
  show ID             Print a message.
  done ID             Complete an active message.
  retry ID            Put an active message back in its place.
  remove ID           Drop a message.
  clear --yes         Drop all that list shows.
  sessions            Show the messages of other sessions.
  adopt [SESSION|ID]  Take those over. Default: all that ended sessions left.
                      An active one needs --force.
  path                Print where the store is.
  doctor              Show the project, the scope and the store.

Options:
  --project DIR       Default: CLAUDE_PROJECT_DIR, else this folder.
  --shared            Act as a plain terminal does, even inside a session.
  --state-dir DIR     Keep the queue apart, in a store in this folder.
  --db PATH|URL       The store. Default: JETPACK_DB, else the repository's.
  --org NAME          The organisation.
  --json              Print JSON.
  -V, --version       Print the version of claude-queue that this follows.
  -h, --help          Show this help.

Example:
  jetpack queue add Run the tests and fix what fails
"""


def main(arguments: list[str]) -> int:
    options: Options = {}
    try:
        name, words = read_command(arguments, options)
        if name == "help" or options.keys() & {"--help", "-h", "--version", "-V"}:
            write_exactly(f"{VERSION}\n" if options.keys() & {"--version", "-V"} else HELP)
            return 0
        project, state_dir, db, org = map(options.get, VALUE_OPTIONS)
        with open_queue(Scope(project, state_dir, db, org, shared="--shared" in options)) as backlog:
            text, data = answer(backlog, name, words)
    except JetpackError as error:
        print_error("claude-queue", error, as_json="--json" in options)
        return 1
    if "--json" in options:
        print_json(data)
    else:
        write_exactly(text)
    return 0
