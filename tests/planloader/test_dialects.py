def test_a_rows_own_status_outweighs_a_done_mark_on_its_heading():
    plan = parse_plan(
        "# Guide ✅\n\n| ID | Task | Status |\n|-|-|-|\n| A1 | One | Done |\n| A2 | Two | Not Started |\n"
    )
    assert [item.done for item in plan.leaves] == [True, False]
