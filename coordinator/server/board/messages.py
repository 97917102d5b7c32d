"""The service's messages, reworded for a page: titles and links in place of ids, and no advice about commands."""

import re

from markupsafe import Markup

from coordinator.render.svg.markup import showable, tag
from coordinator.server.board.render import sentence, task_page, truncate
from coordinator.service.operations import Service

ID = r"\b(bd-[0-9]+(?:\.[0-9]+)*)\b"
# The last sentence or clause, if it names a command or a flag.
ADVICE = re.compile(r"(?:\. (?=[A-Z])|; |, (?=with: ))(?:(?!\. [A-Z]).)*(?:: jetpack | --[a-z])(?:(?!\. [A-Z]).)*$")
STATUS_WORDS = {"needs_human": "waiting for an answer", "pending_retry": "waiting for a retry", "in_progress": "held"}


def reword(jetpack: Service, message: str) -> Markup:
    tasks = jetpack.find(re.findall(ID, message))
    for task in tasks.values():  # Remove titles first, or one could be mistaken for advice about a command.
        message = message.replace(f'{task.id} "{task.title}"', task.id).replace(f'"{task.title}" ({task.id})', task.id)
    message = ADVICE.sub(".", message)
    message = re.sub("|".join(STATUS_WORDS), lambda status: STATUS_WORDS[status[0]], message)
    if not re.match(ID, message):
        message = sentence(message)
    return Markup("").join(
        tag("a", f"“{truncate(tasks[part].title, 80)}”", href=task_page(part), dir="auto")
        if part in tasks
        else showable(part)
        for part in re.split(ID, message)
    )
