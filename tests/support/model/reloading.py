"""Loading a plan's file, for the first time or after an edit."""

from dataclasses import replace

from tests.support.model.items import HELD, PLAN_FIELDS, Item
from tests.support.model.work import Work


class Reloading(Work):
    def load(self, plan, file):
        """`file` lists items in its own order. Only what it says differently from last time changes."""
        if plan in self.items:
            Reloading().load(plan, file)  # It must make sense on its own.
        self.items.setdefault(plan, Item(plan, leaf=False))
        said = self.said.setdefault(plan, {})
        old = [(said[now.title], now) for now in file if now.title in said]
        for now in file:
            self.items.setdefault(now.title, replace(now))
            said[now.title] = now
        for was, now in old:
            self.reload(plan, was, now)
        for was, now in old:
            item = self.items[now.title]
            is_ticked = now.result and not was.result and item.leaf and self.is_open(item)
            if is_ticked and not (self.is_with_run(item) or item.rejection):
                item.enter("completed", result=now.result)
                item.claim = None
        self.removed -= {now.title for now in file}
        for title in said.keys() - self.removed - {now.title for now in file}:
            item = self.items[title]
            item.needs -= said[title].needs
            said[title] = replace(said[title], needs=frozenset())
            if item.state not in HELD:
                self.removed |= {title}
                if item.leaf and self.is_open(item):
                    item.enter("dropped")
        self.refuse_cycles()
        list(self.settle_groups())  # It is loaded with --yes.

    def reload(self, plan, was, now):
        item = self.items[now.title]
        item.parent = now.parent
        item.needs = item.needs - (was.needs - now.needs) | (now.needs - was.needs)
        if now.title in self.removed and item.leaf and item.state == "dropped":
            self.retry(now.title)
        for name in (name for name in PLAN_FIELDS if getattr(was, name) != getattr(now, name)):
            targets = [item, *([] if name == "optional" else self.heirs(item, name))]
            held = [it for it in targets if it.holds_files and name == "files" and now.files]
            if held[1:] or (held and not self.files_are_free(held[0], now.files)):
                self.said[plan][now.title] = replace(now, files=was.files)  # It waits for a later load.
                continue
            for target in targets:
                target.set(name, getattr(now, name))

    def heirs(self, item, name):
        """The open subtasks, from no file, that have this field from the item."""
        for child in self.children(item):
            if not child.stated and self.is_open(child) and getattr(child, name) == getattr(item, name):
                yield from (child, *self.heirs(child, name))
