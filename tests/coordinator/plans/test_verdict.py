"""Every front gives the verdict on a plan's reading."""

import io

DOCUMENT = "# Shop\n## Tasks\nWords.\n- [ ] Basket\n- [ ] Till\n"
DOUBT = "this task waits for the one before, only because no order is given"


def test_the_preview_opens_with_the_verdict_the_doubts_and_what_to_do(cli, tmp_path):
    (tmp_path / "my plan.md").write_text(DOCUMENT)
    verdict, _, doubt, plan, listed, *_ = cli("load", "my plan.md", "--dry-run").out.splitlines()
    assert (verdict[:23], doubt) == ("This reading is a guess", f"  line 5: {DOUBT}")
    assert (plan.endswith("jetpack plan 'my plan.md'"), listed.endswith("--order listed")) == (True, True)
    assert cli("load", "my plan.md", "--order", "listed").out.startswith("This reading is sure")


def test_json_has_it_also_for_an_unchanged_file(cli, tmp_path):
    (tmp_path / "plan.md").write_text(DOCUMENT)
    for _ in range(2):
        reading = cli("load", "plan.md", "--json").json["reading"]
        assert (reading["confidence"], reading["doubts"]) == (
            "guess",
            [{"line": 5, "message": DOUBT, "about": "order"}],
        )


def test_python_has_it(jetpack):
    reports = [jetpack.load(io.BytesIO(text.encode())) for text in (DOCUMENT, "- One")]
    assert [(report.confidence, report.doubts) for report in reports] == [("guess", [(5, DOUBT)]), ("sure", [])]


def test_a_plans_doubts_last_while_it_has_open_tasks(jetpack, tasks, load):
    ids = load(DOCUMENT)
    assert [doubts for _, doubts in jetpack.doubts(ids["Till"], ["default"])] == [[(5, DOUBT)]]
    tasks.drop(load.report.plan.id)
    assert jetpack.doubts(None, ["default"]) == []


def test_run_repeats_the_doubts_of_the_plans_that_it_works_on(cli, tmp_path):
    (tmp_path / "plan.md").write_text(DOCUMENT)
    (tmp_path / "other.md").write_text("- One\n")
    cli("load", "plan.md"), cli("load", "other.md")
    assert DOUBT not in cli("run", "--plan", "2", "--", "true").err
    assert DOUBT not in cli("run", "--lane", "review", "--", "true", code=None).err
    assert f"plan.md:5: doubt: {DOUBT}" in cli("run", "--", "true").err
    assert DOUBT not in cli("run", "--", "true").err


def test_load_and_run_offer_to_plan_a_chain(cli, tmp_path):
    (tmp_path / "plan.md").write_text("1. Basket\n2. Till\n3. Receipt\n")
    offer = "3 open tasks form one chain"
    assert offer in cli("load", "plan.md").out
    assert [offer in cli("run", "--", "true").err for _ in range(2)] == [True, False]
