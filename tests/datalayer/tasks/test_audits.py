import pytest

from datalayer import Refused
from datalayer.model.audits import Audit, AuditState, Finding
from datalayer.model.records import Usage


def test_one_run_holds_an_audit_and_its_findings_open_the_plan_again(jetpack, tasks, load):
    load("# Plan\n- [x] Done\n")
    assert list(jetpack.finished_plans()) == ["bd-0001"]
    draft = Audit("bd-0001", 1, None, "branch", "tree", "covers", "holder", "claude", "log")
    audit = jetpack.begin_audit(draft)
    assert (jetpack.begin_audit(draft), jetpack.renew_audit(audit, Usage(0.25))) == (None, True)
    ended = audit._replace(state=AuditState.FOR_PERSON, said="A \0 gap", usage=Usage(0.5, 10, 1))
    jetpack.conclude_audit(ended, [Finding("Gap", "Text", "Why?")], "default")
    with pytest.raises(Refused):
        jetpack.conclude_audit(ended, [Finding("Gap", "Again")], "default")
    [stored] = jetpack.audits()
    assert (stored.said, stored.usage, stored.added) == ("A \ufffd gap", ended.usage, ("bd-0001.2",))
    assert (tasks.get("1.2").status, jetpack.finished_plans()) == ("needs_human", {})
    assert [item.title for item in jetpack.whole_plan("1").items] == ["Plan", "Plan", "Done", "Gap"]
