"""The accounts of a run's money and tokens. `shares` has the rules.

Jobs draw on it from their own threads, under its lock, since an agent goes on spending while it waits for an answer.
"""

import threading
from collections import Counter, deque
from enum import Enum, auto
from math import inf

from coordinator.agents.allowance import Allowance
from coordinator.processes.launcher import Launcher
from coordinator.render.words import dollars
from coordinator.runner import shares
from coordinator.runner.bounds import Bounds
from coordinator.runner.shares import Pool, Price
from datalayer.model.records import Usage

MILLION = 10**6
LOOK_SECONDS = 0.1
REMEMBERED_JOBS = 50


class Measure(Enum):
    MONEY = auto()
    TOKENS = auto()


class Role(Enum):
    WORK = auto()
    REVIEW = auto()
    AUDIT = auto()


class Reviews(Enum):
    """Which changes an agent reviews."""

    NONE = auto()
    SOME = auto()
    ALL = auto()


Amounts = Counter[Measure]

# What a job is taken to need until one has ended. It decides only how many start at once on a small budget.
GUESSES = {Measure.MONEY: 3 * MILLION, Measure.TOKENS: MILLION}
REVIEWS_IN_A_JOB = 4


def _amounts(usage: Usage) -> Amounts:
    return Counter({Measure.MONEY: round((usage.cost_usd or 0) * MILLION), Measure.TOKENS: usage.tokens or 0})


class Account(Allowance):
    """One job's part of a budget."""

    def __init__(self, budget: "Budget", role: Role, author: "Account | None") -> None:
        self._budget = budget
        self.role = role
        self.author = author
        """For a review, the account of the job whose work it would read, if this run pays for that."""
        self.spent: Amounts = Counter()
        self.promised: Amounts = Counter()
        self.has_begun = self.has_ended = self.is_waiting = False
        self.has_untold_cost = False
        """Whether it has reported tokens since it last reported a cost."""

    def wait(self, spent: Usage, launcher: Launcher) -> float | None:
        return self._budget.wait(self, spent, launcher)

    def covers(self, spent: Usage) -> bool:
        return self._budget.covers(self, spent)

    def give_back(self, spent: Usage) -> None:
        self._budget.give_back(self, spent)

    def note(self, usage: Usage) -> None:
        total = _amounts(usage)
        more = total - self.spent
        if more:
            self.has_untold_cost = not more[Measure.MONEY]
        self.promised -= more
        self.spent = total


class Budget:
    def __init__(self, bounds: Bounds, workers: int, reviews: Reviews = Reviews.NONE) -> None:
        self._limits: dict[Measure, int] = {}
        if bounds.budget is not None:
            self._limits[Measure.MONEY] = round(bounds.budget * MILLION)
        if bounds.tokens is not None:
            self._limits[Measure.TOKENS] = bounds.tokens
        self._reviews = reviews
        self._seats = workers if reviews is Reviews.NONE else 2 * workers
        self._were_reviewed: deque[bool] = deque(maxlen=REMEMBERED_JOBS)
        """For each of the latest attempts."""
        self._changed = threading.Condition()
        self._accounts: list[Account] = []
        self._spent: Amounts = Counter()
        """By the jobs whose accounts are closed."""
        self._untold: dict[Account | str, int] = {}
        """What killed agents are taken to have cost, by their account, or by their session once that is closed."""
        self._costs: dict[Role, deque[Amounts]] = {role: deque(maxlen=REMEMBERED_JOBS) for role in Role}

    # For the loop

    def admits_job(self) -> bool:
        with self._changed:
            if any(account.is_waiting for account in self._accounts):
                return False
            return all(map(self._first_share, self._limits))

    def why_no_job(self) -> str | None:
        """For a run with no attempt under way."""
        with self._changed:
            for measure, limit in self._limits.items():
                if not self._first_share(measure):
                    return _too_little(measure, limit, self._pool(measure).free)
        return None

    def open(self, role: Role, author: Account | None = None) -> Account:
        """Work is given its share at once, so that the next claim cannot count on the same money."""
        account = Account(self, role, author)
        with self._changed:
            if role is Role.WORK:
                account.promised = Counter({measure: self._first_share(measure) for measure in self._limits})
            self._accounts.append(account)
        return account

    def close(self, account: Account, session: str | None) -> None:
        with self._changed:
            self._accounts.remove(account)
            self._spent += account.spent
            if account.role is Role.REVIEW:
                self._were_reviewed.append(account.has_begun)
            if session and account in self._untold:
                self._untold[session] = self._untold.get(session, 0) + self._untold.pop(account)
            elif session and account.spent[Measure.MONEY]:  # A resumed session's cost includes what was untold.
                self._untold.pop(session, None)
            self._changed.notify_all()

    # For jobs, through their accounts

    def wait(self, account: Account, spent: Usage, launcher: Launcher) -> float | None:
        with self._changed:
            account.has_begun = account.is_waiting = True
            try:
                while not self.covers(account, spent):
                    # Two jobs must not each hold the measure that the other waits for.
                    account.promised.clear()
                    if not any(other.promised.total() for other in self._accounts):
                        return None
                    launcher.raise_if_stopped()
                    self._changed.wait(LOOK_SECONDS)
            finally:
                account.is_waiting = False
            return account.promised[Measure.MONEY] / MILLION if Measure.MONEY in self._limits else inf

    def covers(self, account: Account, spent: Usage) -> bool:
        with self._changed:
            account.note(spent)
            for measure in self._limits:
                if not account.promised[measure]:
                    price = self._price(account.role, measure)
                    more = shares.for_begun_work(self._pool(measure), price, account.spent[measure])
                    account.promised[measure] = more
            return all(account.promised[measure] for measure in self._limits)

    def give_back(self, account: Account, spent: Usage) -> None:
        with self._changed:
            account.note(spent)
            if account.has_untold_cost and Measure.MONEY in self._limits:
                usual = self._price(account.role, Measure.MONEY).usual
                self._untold[account] = min(account.promised[Measure.MONEY], usual)
            if account.spent.total() and not account.has_ended:
                self._costs[account.role].append(account.spent)
            account.has_ended = True
            account.promised.clear()
            self._changed.notify_all()

    # The figures that the rules take

    def _first_share(self, measure: Measure) -> int:
        for_reviews = round(self._reviews_to_come() * self._price(Role.REVIEW, measure).usual)
        return shares.for_new_job(self._pool(measure), self._price(Role.WORK, measure), for_reviews)

    def _reviews_to_come(self) -> float:
        """With that of one more job. Finished work counts in full, since it is paid for and may not land without one.
        Where only some changes are reviewed, other work counts for as much as this run has seen the need for."""
        if self._reviews is Reviews.NONE:
            return 0
        unread = [account for account in self._accounts if account.role is Role.REVIEW and not account.has_begun]
        if self._reviews is Reviews.ALL:
            return len(unread) + 1
        finished = sum(not account.author or account.author.has_ended for account in unread)
        part_reviewed = sum(self._were_reviewed) / max(len(self._were_reviewed), 1)
        return finished + (len(unread) - finished + 1) * part_reviewed

    def _pool(self, measure: Measure) -> Pool:
        spent = self._spent[measure] + sum(account.spent[measure] for account in self._accounts)
        if measure is Measure.MONEY:
            spent += sum(self._untold.values())
        promises = [account.promised[measure] for account in self._accounts if account.promised[measure]]
        return Pool(self._limits[measure], spent, sum(promises), self._seats - len(promises))

    def _price(self, role: Role, measure: Measure) -> Price:
        if role is Role.WORK:
            guess = min(GUESSES[measure], self._limits[measure])
        else:
            guess = self._price(Role.WORK, measure).usual // REVIEWS_IN_A_JOB
        return shares.price([cost[measure] for cost in self._costs[role]], guess)


def _too_little(measure: Measure, limit: int, left: int) -> str:
    if measure is Measure.MONEY:
        reached = f"the budget of {dollars(limit / MILLION)} is reached"
        return f"{reached}: {dollars(left / MILLION)} is left, which is too little for a task"
    return f"the limit of {limit:,} tokens is reached: {left:,} are left, which is too few for a task"
