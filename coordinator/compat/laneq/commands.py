"""laneq's commands, one method each, with the same output as laneq."""

import os
from argparse import Namespace
from contextlib import ExitStack
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from coordinator.cli.session import NOTHING_TO_CLAIM, print_json, read_text, say
from coordinator.compat.laneq import lines, values
from coordinator.compat.streams import read_exactly, write_exactly
from coordinator.render.json import record_json
from coordinator.service.operations import Service
from datalayer import Invalid, NotFound, StoreError
from datalayer.compat.bodies import body_of
from datalayer.compat.laneq.directives import Directives
from datalayer.compat.laneq.records import ANONYMOUS, Directive
from datalayer.engine import location
from datalayer.model import validation


class Commands:
    def __init__(self, given: Namespace, opened: ExitStack) -> None:
        self._opened = opened
        self._given = given
        self._address = location.plain(given.db or location.default_store())
        self._org = given.org or os.environ.get("JETPACK_ORG") or "default"
        consumer = (getattr(given, "consumer", None) or values.variable("CONSUMER") or "").strip()
        self._consumer = validation.line(consumer or ANONYMOUS, "consumer")
        self._actor = location.default_agent() if self._consumer == ANONYMOUS else self._consumer

    @cached_property
    def _jetpack(self) -> Service:
        def opened() -> Service:
            # laneq creates its file on any command. A project's default store is created only by the first write.
            create = bool(self._given.db) or self._given.cmd == "migrate"
            jetpack = Service.open(self._address, org=self._org, actor=self._actor, create=create)
            return self._opened.enter_context(jetpack)

        try:
            return opened()
        except StoreError:
            if "://" in self._address:
                raise
        from datalayer.compat.laneq import file, takeover

        if file.is_laneq(self._address):
            # Print nothing: scripts read the claimed id from stderr.
            takeover.take_over(self._address, self._actor, max(self._given.keep_backups, 1))
        return opened()

    @cached_property
    def _directives(self) -> Directives:
        return self._jetpack.directives()

    def _answer(self, data: Any, *text: str, end: str = "\n") -> None:
        if self._given.json:
            print_json(data)
        else:
            write_exactly("\n".join(text) + end)

    def _report_move(self, directive: Directive, to: str) -> None:
        self._answer(directive.task, f"{lines.name(directive)} -> {to}")

    def _nothing_to_claim(self) -> int:
        if self._given.json:
            outlook = self._jetpack.outlook(self._consumer, lane=self._lane)
            print_json({"task": None, **record_json(outlook)})
        return NOTHING_TO_CLAIM

    @property
    def _lane(self) -> str:
        return self._given.lane.strip() or "default"

    def push(self) -> None:
        given = self._given
        body = given.body
        if body is None:
            body = read_exactly("body") if given.file is None else read_text(given.file).replace("\r", "\n")
        if not body.strip():
            raise Invalid("empty body")
        directive = self._directives.push(body, given.priority, given.parent, self._lane)
        self._answer(directive.task, lines.queued(directive))

    def next(self) -> int | None:
        lease = values.duration(self._given.lease)
        if self._given.reap_stale_seconds is not None:
            self._directives.reap_stale(self._given.reap_stale_seconds)
        claim = self._jetpack.next(self._consumer, lane=self._lane, lease=lease)
        if not claim:
            return self._nothing_to_claim()
        if self._given.id:
            say(lines.name(Directive(claim.task)))
        data = {"task": claim.task, "token": claim.token, "brief": claim.brief} if self._given.json else None
        self._answer(data, body_of(claim.task), end="")
        return None

    def peek(self) -> int | None:
        task = self._jetpack.peek(self._consumer, lane=self._lane)
        if not task:
            return self._nothing_to_claim()
        self._answer(task, lines.heading(Directive(task)), body_of(task))
        return None

    def show(self) -> None:
        thread = self._directives.thread(self._given.id)
        directive = next(member for member in thread if member.task.id == validation.item_id(self._given.id))
        rows = ["Thread:", *map(lines.thread_row, thread)] if len(thread) > 1 else []
        self._answer(directive.task, lines.detail_line(directive), body_of(directive.task), *rows)

    def list(self) -> None:
        given = self._given
        if given.thread is None:
            self._jetpack.rerank()
            found = self._directives.in_order(pending_only=not given.all, lane=given.lane)
        else:
            try:
                found = self._directives.thread(given.thread)
            except NotFound:
                found = []
        rows = [lines.list_row(directive, detailed=given.thread is None) for directive in found]
        self._answer([directive.task for directive in found], *rows or ["(queue empty)"])

    def thread_status(self) -> None:
        thread = self._directives.thread(self._given.id)
        left = [member for member in thread if not member.task.closed]
        state = f"thread {lines.name(thread[0])} {'open' if left else 'done'} total={len(thread)} open={len(left)}"
        self._answer([member.task for member in thread], state, *map(lines.thread_row, left))

    def stats(self) -> None:
        by_status, by_consumer = self._directives.counts()
        counts = [(*kind, count) for kind, count in sorted(by_status.items())]
        rows = [f"{priority:<3} {status:<8} {count}" for priority, status, count in counts]
        if by_consumer:
            rows += ["consumers:", *(f"  {consumer}: {count}" for consumer, count in sorted(by_consumer.items()))]
        entries = [dict(zip(("priority", "status", "count"), row, strict=True)) for row in counts]
        self._answer({"counts": entries, "consumers": by_consumer}, *rows or ["(empty)"])

    def reprioritize(self) -> None:
        self._report_move(self._directives.reprioritize(self._given.id, self._given.priority), self._given.priority)

    def done(self) -> None:
        self._report_move(self._directives.done(self._given.id, self._consumer), "done")

    def requeue(self) -> None:
        self._report_move(self._directives.requeue(self._given.id, self._consumer), "pending")

    def drop(self) -> None:
        self._report_move(self._directives.drop(self._given.id), "dropped")

    def touch(self) -> None:
        directive = self._directives.touch(self._given.id, self._consumer, values.duration(self._given.lease))
        self._answer(directive.task, f"{lines.name(directive)} lease_until={directive.lease_until}")

    def defer(self) -> None:
        given = self._given
        if given.until and given.delay:
            raise Invalid("use either --until or --for, not both")
        until: datetime | timedelta | None = None
        if given.until:
            until = values.moment(given.until)
        elif given.delay:
            until = values.duration(given.delay)
        blockers = values.blockers(given.blocked_by)
        if not (until or blockers):
            raise Invalid("defer requires --until, --for, or --blocked-by")
        if given.id in blockers:
            raise Invalid("an item cannot be blocked by itself")
        directive, not_before = self._directives.defer(given.id, until, blockers)
        self._report_move(directive, "deferred" + lines.pairs(not_before=not_before, blocked_by=",".join(blockers)))

    def reap(self) -> None:
        if self._given.expired_leases:
            none = "laneq: no expired leases"
            reaped = {
                directive: f"expired lease_until={directive.lease_until}, taken_by={directive.taken_by}"
                for directive in self._directives.reap_expired()
            }
        else:
            none = "laneq: no stale taken items"
            reaped = {
                directive: f"age_seconds={age}, taken_at={directive.taken_at}"
                for directive, age in self._directives.reap_stale(self._given.stale_seconds)
            }
        rows = [f"{lines.name(directive)} -> pending ({why})" for directive, why in reaped.items()]
        tasks = [self._jetpack.data.tasks.get(directive.task.id) for directive in reaped] if self._given.json else None
        self._answer(tasks, *rows or [none])

    def migrate(self) -> None:
        """Create a missing store, or convert laneq's own file. jetpack's schema migrates itself on opening."""
        from datalayer.compat.laneq import file, takeover

        given = self._given
        is_new = "://" not in self._address and not os.path.exists(os.path.expanduser(self._address))
        change = None
        if is_new:
            change = "create_directives"
        elif file.is_laneq(self._address):
            change = "take_over"
        if change and given.dry_run:
            return self._answer({"changes": [change]}, "laneq migration plan:", f"- {change}")
        taken_over = None
        if change == "take_over":
            if given.keep_backups < 1:
                raise Invalid("migration failed: --keep-backups must be at least 1")
            taken_over = takeover.take_over(self._address, self._actor, given.keep_backups)
        self._jetpack  # noqa: B018 - opening it makes a new store, and refuses what is not one
        opening = f"laneq migration {'plan' if given.dry_run else 'complete'}:"
        if not (is_new or taken_over):
            return self._answer({"changes": []}, f"{opening} no changes")
        backup, pruned, warnings = taken_over or (None, [], [])
        for warning in warnings:
            say(f"laneq: warning: {warning}")
        done = f"{opening} changes={change} backup={backup or '<new database>'}"
        rows = ["pruned backups:", *(f"- {path}" for path in pruned)] if pruned else []
        return self._answer({"changes": [change], "backup": backup and str(backup)}, done, *rows)
