"""The kind of a failure, from a provider's status and the program's own error text. Never pass the model's words."""

import re
from datetime import UTC, datetime, timedelta

from coordinator.agents.events import AgentResult

READ_CHARACTERS = 10_000
STATUS = re.compile(r"""\b(?:status|status_?code|code|API Error)\\?["']?[:= ]+([45]\d\d)\b""", re.I)
CONTEXT = re.compile(
    r"prompt is too long|ran out of room|context[ _](?:window|length)|ContextOverflow|input token count.{0,40} exceeds",
    re.I,
)
NO_CREDIT = re.compile(
    r"credit balance|insufficient_quota|out of credits|credits are depleted|Quota exceeded\. Check your plan"
    r"|spend(?:ing)? (?:cap|limit)|specified (?:\w+ )?API usage limits|out of extra usage|billing hard limit",
    re.I,
)
LOGIN = re.compile(
    r"not (?:logged|signed) in|(?:log|sign) in again|please (?:log|sign) ?in|run /login"
    r"|authentication (?:required|failed)|api[ _]key (?:expired|not valid|is missing)|invalid api key"
    r"|Missing environment variable|API_KEY_INVALID",
    re.I,
)
LIMIT = re.compile(
    r"usage limit|rate limit|too many requests|exhausted|overloaded|at capacity|high demand"
    r"|(?:unable to|cannot) connect|connection (?:error|refused|failed)|stream disconnected|fetch failed",
    re.I,
)
# How the programs' parsers turn down a command line.
BAD_OPTION = re.compile(r"(?:unknown|unexpected|unrecognized) (?:option|argument|flag)|invalid value for flag", re.I)
DELAY = re.compile(r"(?:retry|try again|reset) (?:in|after) ((?:[\d.]{1,20} ?[a-z]+[ ,]*){1,4})", re.I)
UNITS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def failure(text: str, status: float | None = None, resets_at: datetime | None = None) -> AgentResult:
    """`status` is the provider's HTTP status. Some statuses stand for several kinds, so the text can narrow them."""
    words = text[-READ_CHARACTERS:]
    found = STATUS.search(words)
    if status is None and found:
        status = int(found[1])
    if status in (401, 402, 403) or NO_CREDIT.search(words):
        return AgentResult("login", text)
    if status in (408, 429) or (status or 0) >= 500 or (status is None and LIMIT.search(words)):
        return AgentResult("limit", text, resets_at or after_delay(words))
    if status == 413 or CONTEXT.search(words):
        return AgentResult("context", text)
    if LOGIN.search(words):
        return AgentResult("login", text)
    return AgentResult("error", text, from_service=status is not None or "API Error" in words)


def after_delay(text: str) -> datetime | None:
    """The time meant by "retry in 34.5s" or "reset after 2h3m4s"."""
    found = DELAY.search(text)
    parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|mil|[smhd])", found[1].lower()) if found else []
    return after(sum(float(number) * UNITS[unit] for number, unit in parts)) if parts else None


def after(seconds: float | None) -> datetime | None:
    return None if seconds is None or seconds > 366 * 86400 else datetime.now(UTC) + timedelta(seconds=seconds)


def at(timestamp: float | None) -> datetime | None:
    return datetime.fromtimestamp(timestamp, UTC) if timestamp and timestamp < 2**33 else None
