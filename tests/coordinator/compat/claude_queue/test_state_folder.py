import hashlib

import pytest


def key(identity):
    return hashlib.sha256(identity.encode()).hexdigest()[:24]


def message(folder, number, text):
    folder.mkdir(parents=True, exist_ok=True)
    id = f"q-{number:020}-20260101T00000{number}Z"
    (folder / f"{id}.msg").write_bytes(text)
    return id


@pytest.fixture
def state(tmp_path):
    return tmp_path / ".local/state/claude-message-queue"


@pytest.fixture
def own(state, repository):
    return state / "queues" / key(f"git:{repository}/.git")


@pytest.mark.usefixtures("every_store")
def test_messages_keep_their_ids_texts_order_and_sessions(cli, queue, state, own):
    ids = [
        message(own / "active", 2, b"was active\n"),
        message(own / f"sessions/{key('session:a')}/pending", 3, "a's ü\r\n".encode()),
        message(own / f"sessions/{key('session:gone')}/active", 5, b"left"),
        message(own / "pending", 7, b"shared\n"),
    ]
    (own / "pending/notes.msg").write_text("not a message")
    message(state / "queues/other/pending", 1, b"another project's")
    assert cli("import", state, "--dry-run", "--json").json["added"] == 4
    assert queue("count") == "0\n"
    report = cli("import", state, "--json").json
    assert (report["format"], report["tasks"][0]["createdAt"]) == ("claude-queue", "2026-01-01T00:00:02.000Z")
    assert len(report["warnings"]) == 5

    assert (queue("count"), queue("show", ids[1], session="a")) == ("2\n", "a's ü\r\n")
    assert queue("add", "new").startswith(f"q-{8:020}-")
    assert queue("adopt", session="a") == "adopted 1 message(s)\n"
    assert [queue("claim", session="a") for _ in ids] == ids
    queue("done", ids[0], session="a")
    again = cli("import", state, "--json").json
    assert (again["added"], again["unchanged"]) == (0, 4)


def test_another_projects_queue_must_be_named(cli, queue, state, repository):
    message(state / "queues/moved/pending", 1, b"m")
    (state / "queues/moved/project").write_text("/old/shop\n")
    assert "1 message(s) of /old/shop" in cli("import", state, code=1).err
    cli("import", state / "queues/moved")
    assert queue("peek") == "m"


def test_a_bad_folder_or_message_is_named_and_nothing_is_written(cli, state, own, repository):
    assert "holds no queue" in cli("import", repository, code=1).err
    message(own / "pending", 1, b"fine")
    assert message(own / "pending", 2, b"caf\xe9") in cli("import", state, code=1).err
    assert not (repository / ".jetpack").exists()


def test_setup_points_to_what_is_waiting(cli, state, own):
    message(own / "pending", 1, b"m")
    assert f"jetpack import {state}" in cli("setup", "claude", "--dry-run").err
