from planloader import parse_plan
from planloader.write.markdown import write_plan


def test_an_ordinary_plan_is_written_plainly():
    plan = parse_plan(
        "# Shop [skills: sql]\n## Phase 1: Tables\n- [x] Add `users`\n  Two columns.\n"
        "## Phase 2: Notes\n- Ship [lane: ops]"
    )
    assert write_plan(plan).splitlines() == [
        *("---", "jetpack: exact", "name: Shop", "---", ""),
        *("# Shop [skills: sql]", ""),
        *("## Tables [id: item-1]", ""),
        *("- [x] Add `users`", "  > Two columns.", ""),
        *("## Notes [after: item-1]", ""),
        "- [ ] Ship [lane: ops]",
    ]
