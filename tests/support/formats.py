"""A later format than there is, for tests of migrating."""

from datalayer.engine import migrations


def add_format(monkeypatch, *steps):
    real, version = migrations.steps, migrations.FORMAT + 1
    monkeypatch.setattr(migrations, "FORMAT", version)
    monkeypatch.setattr(migrations, "steps", lambda wanted: steps if wanted == version else real(wanted))
