"""Looking after the store."""

from typer import Exit

from coordinator.cli.session import Session, printable, say


def doctor(session: Session) -> None:
    """Check every invariant of the store from scratch.

    Exits 1 if one is broken.

    \b
    Example:
      jetpack doctor
    """
    faults = session.open().data.doctor()
    session.answer({"ok": not faults, "faults": faults}, lambda: map(printable, faults or ["The store is sound."]))
    if faults:
        say("jetpack: the store has faults. Restore it from a backup, or export it and import it into a new one")
        raise Exit(1)
