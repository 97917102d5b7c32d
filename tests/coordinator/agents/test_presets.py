"""The agents here are stand-ins that print what the real ones are documented to print."""

import json

import pytest

SWITCHES_CHECKS_OFF = ("dangerous", "bypass", "yolo", "--force", "--full-auto", "--approve-mcps", "danger-full-access")
CODEX_MESSAGE = {"type": "item.completed", "item": {"type": "agent_message", "text": "all done"}}
RESULT = {"type": "result", "subtype": "success"}
RESULTS = [RESULT | {"is_error": False, "result": "all done"}], [RESULT | {"is_error": True, "result": "no credit"}]
AGENTS = {
    "claude": ("claude", *RESULTS),
    "cursor": ("agent", *RESULTS),
    "codex": (
        "codex",
        [{"type": "error", "message": "reconnecting"}, CODEX_MESSAGE, {"type": "turn.completed"}],
        [CODEX_MESSAGE, {"type": "turn.failed", "error": {"message": "no credit"}}],
    ),
    "gemini": ("gemini", [{"response": "all done", "stats": {}}], [{"error": {"type": "Api", "message": "no credit"}}]),
}


@pytest.mark.parametrize("preset", AGENTS)
def test_a_preset_reads_the_agents_own_account_and_leaves_its_checks_on(project, preset):
    program, *accounts = AGENTS[preset]
    good, bad = project.add("the good task", "the bad task", max_attempts=1)
    for id, events in zip((good, bad), accounts, strict=True):
        lines = (json.dumps(event, indent=2 if preset == "gemini" else None) for event in events)
        (project.out / id).write_text("{a warning\n" + "\n".join(lines) + "\n")
    project.program(program, 'printf "%s\\n" "$@" > "$OUT/arguments"; cat "$OUT/$JETPACK_TASK_ID"')
    project.run(f"--no-worktrees --preset {preset} -- --model small", code=5)
    assert project.tasks.get(good).result == "all done"
    assert project.tasks.get(bad).note == "The job reported an error.\n\nno credit"
    arguments = project.written("arguments")
    assert "--model\nsmall" in arguments
    assert not any(word in arguments for word in SWITCHES_CHECKS_OFF)


def test_a_mixed_fleet_gives_each_task_to_a_worker_with_its_skills(project):
    project.program("claude", """echo '{"type": "result", "result": "from the preset"}'""")
    (project.out / "fleet.toml").write_text("""
        [workers.backend]
        preset = "claude"
        count = 2
        skills = ["python"]

        [workers.pages]
        command = "sh -c 'echo from $JETPACK_AGENT'"
        skills = ["css"]
    """)
    [api] = project.add("api", required_skills=["python"])
    [page] = project.add("page", required_skills=["css"], dependencies=[api])
    project.run(f"--no-worktrees --fleet {project.out}/fleet.toml")
    assert [project.tasks.get(id).result for id in (api, page)] == ["from the preset", "from pages-1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[workers.a", "not TOML"),
        ("count = 2", "only tables"),
        ("[workers]\ncount = 2", "not a table"),
        ("[workers.a]\ncount = 2", "no command"),
        ("[workers.a]\ncomand = 'true'", "comand is not a setting"),
        ("[workers.a]\ncommand = 'true'\ncount = '2'", "whole number"),
        ("[workers.a]\ncommand = 'true'\ncount = 0", "from 1 to 256"),
        ('[workers.a]\ncommand = "sh -c \'"', "quotation"),
        ("[workers.a]\npreset = 'other'", "not a known preset"),
    ],
)
def test_a_bad_fleet_file_says_what_is_wrong(cli, tmp_path, text, message):
    (tmp_path / "fleet.toml").write_text(text)
    assert message in cli("run", "--fleet", "fleet.toml", code=1).err
