"""Mutations of verdicts, of a task's own check, and of working ahead."""

BY_TEST = {
    "test_a_change_lands_with_what_shows_it": [
        ("verdict: tests that pass without it prove it", "if not new.result.failure:", "if False:"),
        (
            "verdict: an unproved change has no flag",
            "Verdict.UNPROVED and change.has_files",
            "None and change.has_files",
        ),
    ],
    "test_a_change_that_passes_by_changing_tests_waits_and_the_rest_goes_on": [
        ("verdict: old tests are not run", "found = of_old_tests(trial, old) if old else None", "found = None"),
        (
            "verdict: an alarm calls nobody",
            "Verdict.TESTS_CHANGED and not may_change_tests",
            "None and not may_change_tests",
        ),
    ],
    "test_the_first_test_of_a_project_raises_no_alarm": [
        ("verdict: a red base is the change's fault", "bool(trial.on_base().result.failure)", "False"),
    ],
    "test_a_failure_in_the_report_is_believed_over_the_exit_status": [
        ("report: the exit status is believed", "if not failed or result.failure:", "if True:"),
    ],
    "test_a_test_that_the_report_no_longer_has_is_noticed_though_only_code_has_changed": [
        ("report: a lost test is not noticed", "verdict.tests_lost(names) if names else None", "None"),
    ],
    "test_a_failure_in_the_output_is_noticed_though_the_exit_status_was_forced": [
        ("output: a hidden failure is not noticed", "return _hidden(trial, after, old) or ", "return "),
    ],
    "test_code_that_keeps_the_old_tests_from_running_is_noticed_by_their_count": [
        ("output: a fallen count is not noticed", " or _fewer(trial, passed, after, old)", ""),
    ],
    "test_an_agent_cannot_weaken_its_own_check": [
        ("own check: it runs the agent's tests", 'if task.tests != "change":', "if False:"),
    ],
    "test_the_last_task_of_a_group_must_pass_the_groups_check": [
        ("own check: a group's is not run", "if left <= {task.id, *done}:", "if False:"),
    ],
    "test_a_reviewer_is_paid_only_for_what_is_in_doubt": [
        ("review: prose is paid for", "Verdict.UNPROVED) and not parts.is_prose):", "Verdict.UNPROVED)):"),
    ],
    "test_a_change_is_examined_once_its_check_starts_and_lands_when_both_have_ended": [
        ("queue: a change lands unexamined", "self.is_cleared and self.hold is Hold.NONE", "self.is_cleared"),
    ],
    "test_a_batch_lands_whole_or_is_checked_again": [
        ("queue: half a batch lands", "while ready and ready[-1].passed_as not in", "while False and None not in"),
    ],
    "test_a_change_is_stacked_only_behind_its_parent": [
        ("ahead: a change is stacked without its parent", " or not entry.after <= {it.task for it in stack}", ""),
    ],
    "test_only_the_holder_gets_a_task_early_and_its_change_cannot_land_first": [
        ("ahead: any claimer gets a task early", " if (id, token) in tokens]", "]"),
        ("ahead: a change lands before its parent", "if not all(_lands_first(tx, parent)", "if not all((True)"),
    ],
    "test_the_bound_counts_the_changes_under_a_parent_too": [
        ("ahead: it has no bound", "0 < len(parents) <= most", "0 < len(parents)"),
    ],
    "test_later_work_is_kept_and_goes_on_from_the_mended_change_at_no_cost": [
        ("ahead: a parent's fault costs an attempt", "self._charged.append(Charged(before, tuple(parents)))", "pass"),
    ],
    "test_nothing_starts_on_a_change_that_is_for_a_person": [
        ("ahead: on a change that is for a person", "State.APPROVED or not is_for_person)", "State.APPROVED or True)"),
    ],
}
