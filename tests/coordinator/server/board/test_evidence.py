from datalayer.registries.runs import About
from tests.support.verdicts import a_night


def test_the_board_and_rest_show_verdicts_last_words_and_the_last_run(visitor, jetpack, clock):
    sure, doubted, held = a_night(jetpack)
    jetpack.record_run("one", "laptop", 1, [], About(sandbox="off"))
    jetpack.record_pull_request("one", "javascript:alert(1)")
    clock.advance(minutes=1)
    person = visitor()
    for path in ("report", f"tasks/{doubted}", f"tasks/{doubted}/change"):
        page = person.get(f"/board/{path}").text
        for words in ("its tests pass without it too", "2 files +30 -4", "I skipped &lt;b&gt;", "Thin, but right"):
            assert words in page, path
    report = person.get("/board/report").text
    assert ("The test was wrong" in report, "All went well" in report) == (True, False)
    for page in (report, person.get("/board/fleet").text):
        assert ("died: it was last heard of" in page, 'href="javascript' in page) == (True, False)
    bearer = {"Authorization": f"Bearer {person.token}"}
    assert person.get(f"/api/tasks/{held}", headers=bearer).json()["task"]["evidence"]["verdict"] == "tests_changed"
    data = person.get("/api/report", headers=bearer).json()
    assert {it["id"]: it["inDoubt"] for it in data["changes"]} == {sure: False, doubted: True, held: True}
    assert (data["run"]["ending"], data["run"]["sandbox"]) == ("died", "off")
