"""Masks output that comes in pieces, which may end in the middle of a secret."""

from coordinator.secrets.scanner import LONGEST, Scanner, open_key

MOST_HELD = 8 * LONGEST
CONTEXT = 200


class StreamMasker:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._held = b""
        self._open_key = b""
        """Stands for a private key that has not ended, so that its next lines are known."""

    def feed(self, data: bytes) -> bytes:
        """Returns what is safe to write. A line is held back until it ends, or has grown very long."""
        data = self._held + data
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if len(data) - end > MOST_HELD:
            end = self._between_secrets(data)
        self._held = data[end:]
        return self._masked(data[:end])

    def flush(self) -> bytes:
        held = self._held
        self._held = b""
        return self._masked(held)

    def _between_secrets(self, data: bytes) -> int:
        """A place near the end that no secret lies across."""
        window = data[-3 * LONGEST :]
        place = 2 * LONGEST
        secrets = self._scanner.find(window)
        # The words before a secret may be what shows it to be one.
        place = min([place, *(it.start - CONTEXT for it in secrets if it.start - CONTEXT < place < it.end)])
        for found in reversed(secrets):
            if found.start < place < found.end:
                place = found.start
        return len(data) - len(window) + place

    def _masked(self, data: bytes) -> bytes:
        whole = self._open_key + data
        masked = self._scanner.mask(whole)[len(self._scanner.mask(self._open_key)) :]
        self._open_key = open_key(whole)
        return masked
