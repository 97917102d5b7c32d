"""Random plan files, and the edits that an author makes to them."""

from dataclasses import replace

from tests.support.model import Model
from tests.support.model.items import PLAN_FIELDS, PRIORITIES, Item, Refusal

CHOICES = {
    "priority": ["medium", "medium", *PRIORITIES],
    "estimated_minutes": [None, None, 0, 30, 60],
    "required_skills": [(), (), ("go",), ("Go", "sql")],
    "files": [(), ("s/a.py",), ("s/a.py",), ("s/a.py", "s.py"), ("s.py",), ("s",), ("s/t/b.py",), (".",)],
    "optional": [False] * 5 + [True],
    "lane": ["default"] * 5 + ["review"],
    "assignee": ["any"] * 7 + ["human"],
    "max_attempts": [3, 1, 2, None],
}


def markdown(file):
    by_title = {item.title: item for item in file}
    lines = []
    for item in file:
        markers = {"after": ", ".join(sorted(item.needs)), "kind": "" if item.leaf else "group"}
        opening = "###" if item.parent in by_title else "##"
        if item.leaf:
            opening = "- [x]" if item.result else "- [ ]"
            markers |= {"priority": item.priority, "optional": "yes" if item.optional else ""}
            markers |= {"skills": ", ".join(item.required_skills), "files": ", ".join(item.files)}
            markers["estimate"] = "" if item.estimated_minutes is None else f"{item.estimated_minutes}m"
        lines.append(" ".join([opening, item.title, *(f"[{name}: {text}]" for name, text in markers.items() if text)]))
    return "\n".join(lines)


class PlanFile:
    """A plan as its author edits it: tasks come, go and move among three groups, one of them inside another."""

    def __init__(self, name, titles):
        self.name, self.titles, self.tasks, self.deleted = name, titles, [], []
        outer = Item(f"{name} outer", name, leaf=False)
        self.groups = [outer, Item(f"{name} inner", outer.title, leaf=False), Item(f"{name} last", name, leaf=False)]

    def items(self):
        present = {item.title for item in self.tasks + self.groups}
        ordered = [task for task in self.tasks if task.parent == self.name]
        for group in self.groups:
            ordered += [group, *(task for task in self.tasks if task.parent == group.title)]
        return [replace(item, needs=item.needs & present) for item in ordered]

    def insert(self, rng, task=None):
        task = task or Item(next(self.titles), **{name: rng.choice(CHOICES[name]) for name in PLAN_FIELDS})
        task.parent = rng.choice([self.name, *(group.title for group in self.groups)])
        self.tasks.insert(rng.randint(0, len(self.tasks)), task)

    def link(self, rng):
        waiter, target = rng.sample(self.tasks + self.groups, 2)
        waiter.needs ^= {target.title}
        try:
            Model().load(self.name, self.items())
        except Refusal:
            waiter.needs ^= {target.title}

    def edit(self, rng):
        task, edit = (
            rng.choice(self.tasks),
            rng.choice(["insert", "link", "move", "delete", "restore", "tick", "field"]),
        )
        if edit in ("insert", "link"):
            getattr(self, edit)(rng)
        elif edit == "move":
            self.tasks.remove(task)
            self.insert(rng, task)
        elif edit == "delete" and len(self.tasks) > 1:
            self.tasks.remove(task)
            self.deleted.append(task)
        elif edit == "restore" and self.deleted:
            self.insert(rng, self.deleted.pop())
        elif edit == "tick":
            task.state, task.result = ("queued", None) if task.result else ("completed", "ticked in the plan file")
        else:
            name = rng.choice(PLAN_FIELDS)
            setattr(task, name, rng.choice(CHOICES[name]))
