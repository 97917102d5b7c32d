"""The timeline's axis. Times are in minutes from now."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from math import ceil, floor

from markupsafe import Markup

from coordinator.render.durations import format_minutes
from coordinator.render.svg.markup import tag, text_width

WIDTH, NAMES, AXIS = 1340, 100, 34
MAX_PAUSES = 6
PAUSE_SHARE = 0.12
"""The drawn width of a long pause, as a fraction of the total busy time."""
TICK_SPACING = 84
STEPS = (1 / 60, 1 / 12, 0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)

Span = tuple[float, float]


class Axis:
    """Maps times to x coordinates.

    Past and future each get a minimum share of the width, so their scales may differ. Long pauses are compressed, so
    that an idle night does not squeeze an hour's work into a sliver.
    """

    def __init__(self, worked: Iterable[Span], future: float, left: float = NAMES, right: float = WIDTH) -> None:
        self.left, self.right = left, right
        spans = sorted(worked)
        self._start = reached = spans[0][0] if spans else 0
        idle = []
        for start, end in (*spans, (0, 0)):
            idle.append((reached, max(start, reached)))
            reached = max(reached, end)
        busy = -self._start - sum(end - start for start, end in idle)
        self._pause = max(busy, 1 / 60) * PAUSE_SHARE
        longest = sorted(idle, key=lambda span: span[0] - span[1])[:MAX_PAUSES]
        self._pauses = sorted((start, end) for start, end in longest if end - start > 5 * self._pause)
        past = -self._compressed(self._start)
        self._future = future
        self._now = left + (right - left) * _share_of_past(past, future)
        self._past_scale = (self._now - left) / (past or 1)
        self._future_scale = (right - self._now) / (future or 1)

    def x(self, time: float) -> float:
        return self._now + (self._compressed(time) * self._past_scale if time < 0 else time * self._future_scale)

    def _compressed(self, time: float) -> float:
        later = ((end - max(start, time), end - start) for start, end in self._pauses if end > time)
        return time + sum(part * (1 - self._pause / whole) for part, whole in later)

    def draw(self, height: float) -> Iterator[Markup]:
        for start, end in self._pauses:
            left = self.x(start) + 4
            width = max(self.x(end) - self.x(start) - 8, 2)
            label = f"idle for {duration(end - start)}"
            yield tag("rect", tag("title", label), class_="pause", x=left, y=AXIS, width=width, height=height - AXIS)
            rotation = f"translate({left + width / 2 + 4:.0f} {(AXIS + height) / 2:.0f}) rotate(-90)"
            if width >= 14 and text_width(label, 11) < height - AXIS:
                yield tag("text", label, class_="small middle", transform=rotation)
        marks = [(0.0, "now", "strong")]
        if self._future:
            marks.append((self._future, f"+{duration(self._future)}", "strong"))
        for time, step in self._ticks():
            if all(abs(self.x(time) - self.x(other)) > TICK_SPACING * 0.9 for other, _, _ in marks):
                label = duration(abs(time), seconds=step < 1)
                marks.append((time, f"+{label}" if time > 0 else f"{label} ago", "small"))
        for time, label, kind in marks:
            x = self.x(time)
            yield tag("path", class_="grid" if time else "present", d=f"M{x:.0f} {AXIS - 9}V{height + 3}")
            yield tag("text", label, class_=f"{kind} {'end' if x > self.right - 20 else 'middle'}", x=x, y=AXIS - 15)

    def _ticks(self) -> Iterator[tuple[float, float]]:
        ends = [self._start, *(time for pause in self._pauses for time in pause), 0]
        stretches = [(*stretch, self._past_scale) for stretch in list(pairwise(ends))[::2]]
        for start, end, scale in (*stretches, (0, self._future, self._future_scale)):
            if end > start:
                least = TICK_SPACING / scale
                step = next((step for step in STEPS if step >= least), ceil(least / 1440) * 1440)
                yield from ((index * step, step) for index in range(ceil(start / step), floor(end / step) + 1))


def _share_of_past(past: float, future: float) -> float:
    """The fraction of the width that lies to the left of now."""
    if not future:
        return 1
    if not past:
        return 0
    return min(max(past / (past + future), 0.25), 0.6)


def duration(minutes: float, *, seconds: bool = False) -> str:
    whole, rest = divmod(round(minutes * 60), 60)
    if not whole:
        return f"{rest}s"
    return f"{format_minutes(whole)}{rest:02d}s" if seconds and rest else format_minutes(round(minutes))
