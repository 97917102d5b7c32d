"""Who may give work on a pull request."""

from collections.abc import Sequence

from coordinator.github.model import Comment
from coordinator.github.pulls import Pull


class Permissions:
    """A run keeps one, so that GitHub is asked about a person when they have written, and not at every look."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._answers: dict[str | None, bool | None] = {}

    def writers(self, pull: Pull, comments: Sequence[Comment]) -> set[str | None]:
        for comment in comments:
            if comment.id not in self._seen:
                self._answers[comment.author] = pull.permission(comment.author)
                self._seen.add(comment.id)
        return {comment.author for comment in comments if self.of(comment)}

    def of(self, comment: Comment) -> bool | None:
        """None where GitHub will not say, as from a fork. The user can write to their own branch all the same."""
        answer = self._answers.get(comment.author, False)
        return True if answer is None and comment.is_mine else answer
