"""Packs what `make_format_N_runs.sh` has made, and unpacks it in another place: python -m tests.formats.packing FOLDER

The archive has the store as SQL, a git bundle, and the files that the killed runs left, with names in place of paths.
"""

import hashlib
import io
import os
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

STORE = "repo/.jetpack/jetpack.db"
LEFT = (".local", "out/jobs", "repo/.jetpack/runs", "repo/.git/worktrees", "repo/.git/logs", "repo/.git/jetpack*")
NOT_NEEDED = {"bin", "python", "start-up", "locks"}


def _archive(version):
    return Path(__file__).with_name(f"format-{version}-runs.tar.gz")


def _git(home, *arguments):
    environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
    done = subprocess.run(["git", *arguments], cwd=home / "repo", env=environment, check=True, capture_output=True)
    return done.stdout


def _places(home, store):
    """Longest first, since one may be part of another."""
    checkouts = "repo-" + hashlib.sha256(os.fsencode(home / "repo/.git")).hexdigest()[:8]
    return {"@STORE@": str(store), "@HOME@": str(home), "@CHECKOUTS@": checkouts}


def _replaced(content, pairs):
    for old, new in pairs:
        content = content.replace(old.encode(), new.encode())
    return content


def pack(home):
    names = [(place, name) for name, place in _places(home, home / STORE).items()]
    with closing(sqlite3.connect(home / STORE)) as db:
        [(version,)] = db.execute("PRAGMA user_version")
        if version > 1:
            db.execute("UPDATE runs SET host = 'host'")
        files = {"store.sql": "\n".join([*db.iterdump(), f"PRAGMA user_version = {version};"]).encode()}
    for top in (found for pattern in LEFT for found in home.glob(pattern)):
        for path in filter(Path.is_file, [top, *top.rglob("*")]):
            if NOT_NEEDED.isdisjoint(path.relative_to(home).parts):
                files[str(path.relative_to(home))] = path.read_bytes()
    files = {_replaced(name.encode(), names).decode(): _replaced(content, names) for name, content in files.items()}
    files["repo.bundle"] = _git(home, "bundle", "create", "-", "--all")
    with tarfile.open(_archive(version), "w:gz") as archive:
        for name, content in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


def unpack(home, store, version):
    """`store` is the name of the store that the killed runs are to have used. Its tables go into a file."""
    places = _places(home, store).items()
    with tarfile.open(_archive(version)) as archive:
        files = {entry.name: archive.extractfile(entry).read() for entry in archive}
    (home / STORE).parent.mkdir(parents=True)
    (home / STORE).with_name(".gitignore").write_text("*\n")
    with closing(sqlite3.connect(home / STORE)) as db:
        db.executescript(_replaced(files.pop("store.sql"), places).decode())
    (home / "repo.bundle").write_bytes(files.pop("repo.bundle"))
    _git(home, "init", "-q", "-b", "main")
    _git(home, "fetch", "-q", "--update-head-ok", "../repo.bundle", "refs/*:refs/*")
    _git(home, "reset", "-q", "--hard")
    for name, content in files.items():
        path = home / _replaced(name.encode(), places).decode()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_replaced(content, places))


if __name__ == "__main__":
    pack(Path(sys.argv[1]).resolve())
