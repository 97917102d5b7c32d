"""Masks output that comes in pieces, which may end in the middle of a secret."""

from coordinator.secrets.scanner import LONGEST, Scanner, open_key

MOST_HELD = 8 * LONGEST


class StreamMasker:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._held = b""
        self._before = b""
        """As much of what has been written as can show that what follows is secret."""

    def feed(self, data: bytes) -> bytes:
        """Returns what is safe to write. A line is held back until it ends, or has grown very long."""
        data = self._held + data
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if len(data) - end > MOST_HELD:
            self._held = data[-LONGEST:]
            return self._masked(data, margin=LONGEST)
        self._held = data[end:]
        return self._masked(data[:end]) if end else b""

    def flush(self) -> bytes:
        held = self._held
        self._held = b""
        return self._masked(held)

    def _masked(self, data: bytes, margin: int = 0) -> bytes:
        """Without its last `margin` bytes. A secret may lie across that cut, so as many before it are remembered."""
        whole = self._before + data
        end = len(whole) - margin
        masked = self._scanner.mask(whole, len(self._before), end)
        self._before = open_key(whole[: end - margin]) + whole[end - margin : end]
        return masked
