"""The demo project's tests. Every module must import, and a password must not be stored as it was typed."""

import importlib
import sys
from pathlib import Path

for path in Path("app").glob("*.py"):
    module = importlib.import_module(f"app.{path.stem}")
    if hasattr(module, "hash_password") and "open sesame" in module.hash_password("open sesame"):
        sys.exit("FAILED: the password is stored in plain text")
