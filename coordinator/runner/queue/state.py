"""Decides how waiting changes are checked on top of each other, all at once, and landed in order.

Each change is put on top of those ahead of it, and that very commit is checked. One that fails leaves the stack, and
those behind it are checked again without it. Its failure counts only once all that was ahead of it has landed, and
then it is checked once more, alone on the tip.

A change may be held until it has been examined, which happens beside its check. If that shows that somebody must look
at it, it leaves the stack and becomes a trial. One that was made on top of other changes is stacked only behind them,
and has its trial once they have landed.

A step asks at most one `Question`, as its last action. If the next event is not the answer, the question lapses, and
it is asked again if it still matters.
"""

from collections.abc import Generator, Iterator
from copy import copy
from dataclasses import replace
from itertools import takewhile
from math import ceil, inf

from coordinator.runner.queue.model import (
    Action,
    AskForTurn,
    BlameBase,
    Check,
    CheckEnded,
    Closed,
    Conclude,
    Doubted,
    Entry,
    Event,
    Examine,
    Expecting,
    Failure,
    Fate,
    Held,
    Hold,
    Land,
    Merge,
    Merged,
    Moved,
    Question,
    Restarted,
    Standing,
    StartCheck,
    State,
    StopCheck,
    Submitted,
    TipSeen,
    Turn,
    WarnOfBase,
    WarnOfTurns,
    Withdrawn,
)

FAILURES_THAT_BLAME_THE_BASE = 3
EXAMINED_FOR_A_SLOT = 2


def step(state: State, *events: Event) -> tuple[State, list[Action]]:
    """Notes all the events before it decides anything. The state that is given stays as it is."""
    state = replace(
        state,
        entries=list(map(copy, state.entries)),
        running=dict(state.running),
        failed_like_base=dict(state.failed_like_base),
    )
    actions = [action for event in events for action in _note(state, event)]
    for action in _plan(state, events[-1]):
        actions.append(action)
        if isinstance(action, Question):
            break
    return state, actions


# What has happened


def _note(state: State, event: Event) -> Iterator[Action]:
    match event:
        case Submitted(entry):
            state.entries.append(replace(entry, largest_batch=state.settings.batch))
            state.expected = inf  # Its worker is free, and may take another task.
        case Withdrawn(name):
            yield from _remove(state, _named(state, name))
        case Expecting(attempts):
            state.expected = attempts
        case TipSeen(tip) | Turn(tip=tip):
            state.tip = tip
        case Merged():
            _note_merge(_named(state, event.name), event)
        case Moved(names):
            yield from _note_landing(state, names)
        case CheckEnded():
            yield from _note_check(state, event)
        case Doubted(name):
            yield from _make_trial(state, _named(state, name))
        case Held(name, hold):
            _named(state, name).hold = hold
        case Restarted():
            yield from _restart(state)
        case Closed():
            state.is_closed = True


def _named(state: State, name: str) -> Entry:
    return next(entry for entry in state.entries if entry.name == name)


def _note_merge(entry: Entry, merged: Merged) -> None:
    entry.onto = merged.onto
    entry.commit = merged.commit
    entry.conflicts = merged.conflicts
    if merged.has_passed and entry.standing is Standing.STACKED:
        entry.passed_as = merged.commit


def _make_trial(state: State, entry: Entry) -> Iterator[Action]:
    """A check of its own is as good as that of a trial, if it has passed or is on the tip."""
    if not entry.lands:
        return
    entry.lands = False
    if entry.standing is not Standing.STACKED:
        return
    is_in_batch = entry.check and any(other is not entry and other.check == entry.check for other in state.entries)
    if is_in_batch or entry.after or not (entry.is_cleared or entry.onto == state.tip):
        yield from _unstack(state, entry)


def _note_landing(state: State, names: tuple[str, ...]) -> Iterator[Action]:
    landed = [_named(state, name) for name in names]
    state.tip = landed[-1].commit
    for entry in landed:
        state.entries.remove(entry)
        yield Conclude(entry, Fate.LANDED)
    commits = {entry.commit for entry in landed}
    for entry in state.entries:
        entry.after -= {it.task for it in landed}
        if entry.standing is Standing.STACKED and entry.failure and entry.onto in commits:
            yield from _send_to_recheck(state, entry)
    if any(entry.passed_as for entry in landed):
        yield from _note_sound_tip(state)


def _note_sound_tip(state: State) -> Iterator[Action]:
    """If the base has failed, it is mended now, and no failure on it counts."""
    if state.base_failure:
        state.base_failure = None
        for entry in state.entries:
            if entry.standing is Standing.TO_RECHECK:
                yield from _unstack(state, entry)
        yield from _give_another_chance(state)
    state.has_passed = True
    yield from _cancel_base_check(state)


def _note_check(state: State, ended: CheckEnded) -> Iterator[Action]:
    check = state.running.pop(ended.id)
    if check.is_stopped:
        return
    covered = [entry for entry in state.entries if entry.check == check.id]
    if ended.was_cut_off:
        for entry in covered:
            entry.check = None
        if state.base_check == check.id:
            state.base_check = None
    elif ended.failure:
        yield from _note_failure(state, check, covered, ended.failure)
    else:
        yield from _note_pass(state, check, covered)


def _note_failure(state: State, check: Check, covered: list[Entry], failure: Failure) -> Iterator[Action]:
    if not check.names:
        state.base_failure = failure
        yield WarnOfBase(failure)
    for entry in covered:
        if failure.timed_out:  # Its change may have made the check longer for good reason.
            entry.patience *= 2
        if len(covered) > 1:
            entry.check = None
            entry.largest_batch = ceil(len(covered) / 2)
            continue
        entry.failure = failure
        if entry.standing is Standing.TO_RECHECK:
            entry.standing = Standing.FAILED_TWICE
        else:
            entry.was_disturbed = bool(check.beside)


def _note_pass(state: State, check: Check, covered: list[Entry]) -> Iterator[Action]:
    if check.beside & state.last_passed:
        state.passed_together += 1
    still_beside = {other for running in state.running.values() for other in running.beside}
    state.last_passed = (state.last_passed | {check.id}) & still_beside
    if not state.has_passed:
        state.has_passed = True
        yield from _cancel_base_check(state)
        if covered:
            yield from _give_another_chance(state)
    for entry in covered:
        entry.passed_as = check.commit
        if entry.standing is Standing.TO_RECHECK:
            yield from _note_flaky(state, entry)


def _give_another_chance(state: State) -> Iterator[Action]:
    """A change that has passed may have mended the base, so those that failed on that go on top of it."""
    for entry in [entry for entry in state.entries if entry.standing is Standing.FAILED_TWICE]:
        yield from _unstack(state, entry)
        entry.standing = Standing.STACKED
        state.entries.remove(entry)
        state.entries.append(entry)


def _note_flaky(state: State, entry: Entry) -> Iterator[Action]:
    entry.standing = Standing.STACKED
    entry.is_flaky = True
    # At the front it may land as it was checked, and cannot come between the changes of a batch.
    state.entries.remove(entry)
    state.entries.insert(0, entry)
    if entry.was_disturbed:
        state.disturbed += 1
    if state.settings.slots > 1 and state.disturbed > max(state.passed_together, 1):
        state.settings = state.settings._replace(slots=1)
        yield WarnOfTurns()


def _restart(state: State) -> Iterator[Action]:
    for entry in state.entries:
        if entry.standing is not Standing.FAILED_TWICE:
            yield from _unstack(state, entry)
    yield from _cancel_base_check(state)


# What to do next. Each of these generators is left at its first question, and begun again at the next step


def _plan(state: State, event: Event) -> Iterator[Action]:
    if not state.is_closed:
        stack = yield from _restack(state)
        if ready := _ready_to_land(stack):
            yield Land(state.tip, tuple(map(copy, ready)))
        yield from _judge_second_failures(state)
    if state.is_closed:
        for entry in list(state.entries):
            yield from _conclude(state, entry, Fate.STOPPED)
        for check in list(state.running.values()):
            yield from _stop(state, check.id)
        return
    yield from _judge_trials(state)
    if state.settings.can_check:
        yield from _start_checks(state, stack, event)
    yield from _start_examinations(state, stack)


def _ready_to_land(stack: list[Entry]) -> list[Entry]:
    """The branch never stops in the middle of a batch, since no check has run on such a commit."""
    ready = list(takewhile(lambda entry: entry.is_ready, stack))
    while ready and ready[-1].passed_as not in (None, ready[-1].commit):
        ready.pop()
    return ready


def _start_examinations(state: State, stack: list[Entry]) -> Iterator[Action]:
    """None starts before its change's check. Those behind do not count against the limit, since they may be waiting
    for one ahead."""
    trials = [entry for entry in state.entries if entry.onto and not entry.lands]
    room = EXAMINED_FOR_A_SLOT * state.settings.slots
    for entry in (*stack, *trials):
        if entry.hold is Hold.TO_EXAMINE and room > 0 and (entry.check or entry.is_cleared):
            entry.hold = Hold.BEING_EXAMINED
            yield Examine(copy(entry))
        if entry.hold is Hold.BEING_EXAMINED:
            room -= 1


def _restack(state: State) -> Generator[Action, None, list[Entry]]:
    """Put each change on top of those ahead of it that are not known to fail."""
    stack: list[Entry] = []
    room = state.settings.slots * state.settings.batch
    for entry in [entry for entry in state.entries if entry.lands and entry.standing is Standing.STACKED]:
        onto = stack[-1].commit if stack else state.tip
        # Those that could not be checked yet stay off the stack, or each failure would mean merging them all again.
        has_no_room = entry.onto != onto and room <= 0
        if has_no_room or not entry.after <= {it.task for it in stack}:
            yield from _unstack(state, entry)
            continue
        yield from _put(state, entry, onto)
        if not _is_held_up(state, entry):
            stack.append(entry)
            if entry.awaits_check:
                room -= 1
        elif onto == state.tip:
            yield from _turn_back(state, entry)
    return stack


def _put(state: State, entry: Entry, onto: str) -> Iterator[Action]:
    if entry.onto != onto:
        yield from _unstack(state, entry)
        yield Merge(entry.name, onto)


def _is_held_up(state: State, entry: Entry) -> bool:
    return bool(entry.conflicts or entry.failure) or not (entry.is_cleared or state.settings.can_check)


def _turn_back(state: State, entry: Entry) -> Iterator[Action]:
    """For a change that is held up with nothing ahead of it, so by its own fault."""
    if entry.conflicts:
        yield from _conclude(state, entry, Fate.CONFLICT)
    elif entry.failure:
        yield from _send_to_recheck(state, entry)
    else:
        yield from _conclude(state, entry, Fate.CANNOT_CHECK)


def _judge_trials(state: State) -> Iterator[Action]:
    for entry in [entry for entry in state.entries if not entry.lands and entry.standing is Standing.STACKED]:
        if entry.after:
            continue
        if not entry.onto:
            yield Merge(entry.name, state.tip)
        if _is_held_up(state, entry):
            yield from _turn_back(state, entry)
        elif entry.is_ready:
            yield from _conclude(state, entry, Fate.PASSED)


def _judge_second_failures(state: State) -> Iterator[Action]:
    """A change that fails as the base does waits to see whether others do too, or one of them mends the base."""
    if _is_base_unknown(state):
        return
    base = state.base_failure
    alike = []
    for entry in [entry for entry in state.entries if entry.standing is Standing.FAILED_TWICE]:
        if base and entry.failure and entry.failure.signature == base.signature:
            alike.append(entry)
            state.failed_like_base[entry.task] = state.failed_like_base.get(entry.task) or entry.is_new
        else:
            yield from _conclude(state, entry, Fate.FAILED)
    behind_others = sum(1 for entry in state.entries if entry.after)
    more_to_come = max(state.expected, len(state.entries)) > len(alike) + behind_others
    # Changes from an earlier run cost nothing. If they stopped this one, no run would reach a task that mends the base.
    counted = [task for task, is_new in state.failed_like_base.items() if is_new or not more_to_come]
    if base and alike and not state.has_passed and len(counted) >= FAILURES_THAT_BLAME_THE_BASE:
        state.is_closed = True
        yield BlameBase(base, len(state.failed_like_base))
    elif not more_to_come:
        for entry in alike:
            yield from _conclude(state, entry, Fate.FAILED_LIKE_BASE)


def _is_base_unknown(state: State) -> bool:
    return state.settings.checks_base and not (state.has_passed or state.base_failure)


def _start_checks(state: State, stack: list[Entry], event: Event) -> Iterator[Action]:
    if any(check.is_exclusive for check in state.running.values()):
        return
    for entry in [entry for entry in state.entries if entry.standing is Standing.TO_RECHECK and entry.check is None]:
        # Others need not stand still for it if checks are known to get on. A last attempt takes no such chance.
        is_exclusive = entry.is_last_attempt or state.disturbed >= state.passed_together
        if (is_exclusive and state.running) or _free_slots(state) <= 0:
            return
        yield from _put(state, entry, state.tip)
        if entry.conflicts:
            yield from _conclude(state, entry, Fate.CONFLICT)
            continue
        yield _start(state, [entry], is_exclusive=is_exclusive)
        if is_exclusive:
            return
    yield from _start_stacked(state, stack, event)
    yield from _start_trials(state)
    yield from _start_base_check(state, stack)


def _start_stacked(state: State, stack: list[Entry], event: Event) -> Iterator[Action]:
    while waiting := [entry for entry in stack if entry.awaits_check]:
        free = _free_slots(state)
        if free <= 0:
            yield from _take_slot_of_base(state)
            return
        if not isinstance(event, Turn):
            yield AskForTurn(tuple(entry.name for entry in stack))
        elif not event.is_ours:
            return
        first = stack.index(waiting[0])
        size = min(ceil(len(waiting) / free), waiting[0].largest_batch)
        yield _start(state, list(takewhile(lambda entry: entry.awaits_check, stack[first : first + size])))


def _start_trials(state: State) -> Iterator[Action]:
    for entry in state.entries:
        if entry.lands or entry.after or entry.standing is not Standing.STACKED or not entry.awaits_check:
            continue
        if _free_slots(state) <= 0:
            yield from _take_slot_of_base(state)
            return
        yield from _put(state, entry, state.tip)
        yield _start(state, [entry])


def _start_base_check(state: State, stack: list[Entry]) -> Iterator[Action]:
    if state.settings.base_needs_slot and any(entry.awaits_check for entry in stack):
        return  # It would have to give way at once.
    if _is_base_unknown(state) and state.base_check is None and _free_slots(state) > 0:
        started = _start(state, [])
        state.base_check = started.check.id
        yield started


# Checks, and leaving the queue


def _free_slots(state: State) -> int:
    busy = [check for check in state.running.values() if check.names or state.settings.base_needs_slot]
    return state.settings.slots - len(busy)


def _start(state: State, entries: list[Entry], *, is_exclusive: bool = False) -> StartCheck:
    state.checks_started += 1
    check = Check(state.checks_started, state.base, (), beside=frozenset(state.running), is_exclusive=is_exclusive)
    if entries:
        names = tuple(entry.name for entry in entries)
        check = check._replace(commit=entries[-1].commit, names=names, patience=entries[-1].patience)
    for other in list(state.running.values()):
        state.running[other.id] = other._replace(beside=other.beside | {check.id})
    state.running[check.id] = check
    for entry in entries:
        entry.check = check.id
    return StartCheck(check)


def _stop(state: State, check_id: int | None) -> Iterator[Action]:
    """It keeps its slot until it has ended."""
    check = state.running.get(check_id or 0)
    if check and not check.is_stopped:
        state.running[check.id] = check._replace(is_stopped=True)
        yield StopCheck(check.id)


def _take_slot_of_base(state: State) -> Iterator[Action]:
    """The check of the base must delay nothing."""
    if state.settings.base_needs_slot:
        yield from _cancel_base_check(state)


def _cancel_base_check(state: State) -> Iterator[Action]:
    if state.base_check in state.running:
        yield from _stop(state, state.base_check)
        state.base_check = None


def _forget_check(state: State, entry: Entry) -> Iterator[Action]:
    """What was shown for a batch holds for none of its changes without the others."""
    check_id = entry.check
    yield from _stop(state, check_id)
    for other in state.entries:
        if other is entry or (check_id is not None and other.check == check_id):
            other.check = None
            other.passed_as = None
            other.failure = None


def _unstack(state: State, entry: Entry) -> Iterator[Action]:
    if entry.onto:
        yield from _forget_check(state, entry)
        entry.onto = ""


def _send_to_recheck(state: State, entry: Entry) -> Iterator[Action]:
    entry.standing = Standing.TO_RECHECK
    yield from _forget_check(state, entry)


def _remove(state: State, entry: Entry) -> Iterator[Action]:
    yield from _forget_check(state, entry)
    state.entries.remove(entry)


def _conclude(state: State, entry: Entry, fate: Fate) -> Iterator[Action]:
    concluded = copy(entry)
    yield from _remove(state, entry)
    yield Conclude(concluded, fate)
