"""A lent login: what is carried between the user's copy and a job's, and what is not."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from coordinator.agents.opencode_login import LentTable, UsersTable
from coordinator.sandbox.logins import Login, PrivateFile, UsersFile

ONE = {"accessToken": "a1", "refreshToken": "r1", "expiresAt": 1, "serverUrl": "https://one.example"}
FIRST = {"one": ONE, "two": {"access": "b1"}}
RENEWED = FIRST | {"one": ONE | {"accessToken": "a2", "refreshToken": "r2", "expiresAt": 2}}


def read(file):
    return json.loads(file.read_text())


def in_place(file, login):
    file.write_text(json.dumps(login))


def by_rename(file, login):
    in_place(file.with_name("draft"), login)
    file.with_name("draft").rename(file)


@pytest.fixture
def users(tmp_path):
    """The user's file is a link, as a manager of dotfiles makes it."""
    in_place(tmp_path / "real.json", FIRST)
    (tmp_path / "auth.json").symlink_to("real.json")
    return tmp_path / "auth.json"


@pytest.fixture
def lend(tmp_path, users):
    def to(job):
        (tmp_path / job).mkdir()
        return Login(UsersFile(users), PrivateFile(tmp_path / job, ".a/auth.json")), tmp_path / job / ".a/auth.json"

    return to


@pytest.mark.parametrize("save", [in_place, by_rename])
@pytest.mark.parametrize("where", ["job", "outside"])
def test_a_refresh_reaches_the_user_and_every_job(users, lend, save, where):
    (first, its_copy), (second, other_copy) = lend("first"), lend("second")
    save(its_copy if where == "job" else users.resolve(), RENEWED)
    first.carry(), second.carry()
    assert read(users) == read(its_copy) == read(other_copy) == RENEWED
    assert (users.is_symlink(), other_copy.stat().st_mode & 0o777) == (True, 0o600)


def test_refreshes_on_both_sides_are_both_kept_and_the_users_wins_a_clash(users, lend):
    login, copy = lend("job")
    in_place(copy, RENEWED | {"two": {"access": "the job's"}})
    in_place(users, FIRST | {"two": {"access": "b2"}})
    login.carry()
    assert read(users) == read(copy) == RENEWED | {"two": {"access": "b2"}}


@pytest.mark.parametrize(
    "written",
    [
        {},
        [],
        {"one": None, "two": {}},
        {"one": ONE | {"accessToken": "", "refreshToken": "", "expiresAt": 0}},
        {"one": ONE | {"accessToken": ""}},
        {"one": ONE | {"accessToken": "a2", "refreshToken": None}},
        {"one": ONE | {"accessToken": {"command": "x"}}},
        {"one": ONE | {"serverUrl": "https://two.example", "token_uri": "x", "command": "x"}},
        FIRST | {"https://two.example": {"type": "wellknown", "token": "t"}},
    ],
)
def test_a_job_can_neither_log_the_user_out_nor_add_settings(users, lend, written):
    login, copy = lend("job")
    in_place(copy, written)
    login.carry()
    assert read(users) == FIRST


@pytest.mark.parametrize("spoil", [Path.touch, Path.mkdir, os.mkfifo, lambda _: None])
def test_what_is_no_login_is_not_carried_back(users, lend, spoil):
    login, copy = lend("job")
    copy.unlink()
    spoil(copy)
    login.carry()
    assert read(users) == FIRST


@pytest.mark.parametrize("part", ["file", "folder"])
def test_no_link_in_the_jobs_home_is_followed(users, lend, tmp_path, part):
    login, copy = lend("job")
    (tmp_path / "private").mkdir()
    in_place(private := tmp_path / "private/auth.json", other := {"two": {"access": "private"}})
    copy.unlink()
    if part == "file":
        copy.symlink_to(private)
    else:
        copy.parent.rmdir()
        copy.parent.symlink_to(private.parent)
    login.carry()
    assert read(users) == FIRST
    in_place(users, RENEWED)
    login.carry()
    assert read(private) == other


def test_a_half_written_login_is_not_lent_and_a_removed_one_stays_removed(users, lend):
    login, copy = lend("job")
    users.write_text('{"one"')
    login.carry()
    assert read(copy) == FIRST
    users.resolve().unlink()
    in_place(copy, RENEWED)
    login.carry()
    assert not users.exists()


def sql(path, script):
    with closing(sqlite3.connect(path)) as database, database:
        return [database.execute(statement).fetchall() for statement in script.split(";")][-1]


def test_opencode_2_is_lent_its_table_of_logins_and_no_sessions(tmp_path):
    users, lent, other = (tmp_path / name for name in ("users.db", "lent.db", "other.db"))
    tables = "CREATE TABLE credential (id PRIMARY KEY, value); CREATE TABLE migration (id); CREATE TABLE session (id)"
    sql(
        users, f"""{tables}; INSERT INTO session VALUES (1); INSERT INTO credential VALUES ('c', '{{"access": "1"}}')"""
    )
    login = Login(UsersTable(users), LentTable(lent, users))
    assert sql(lent, "SELECT * FROM session") == []
    for number, (changed, follows) in enumerate([(lent, users), (users, lent)], 2):
        value = json.dumps({"access": str(number)})
        sql(changed, f"UPDATE credential SET value = '{value}'")
        login.carry()
        assert sql(follows, "SELECT value FROM credential") == [(value,)]
    sql(lent, "DELETE FROM credential; INSERT INTO credential VALUES ('new', '{}')")
    login.carry()
    assert sql(users, "SELECT id FROM credential") == [("c",)]
    lent.rename(other)
    lent.symlink_to(other)
    Login(UsersTable(users), LentTable(lent, users))
    assert sql(other, "SELECT id FROM credential") == [("new",)]
