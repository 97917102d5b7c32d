"""Mutations of verdicts, of a task's own check, of tests that are written first, and of working ahead."""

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
    "test_a_merge_needs_no_proof": [
        ("review: a merge is paid for", "found = found._replace(shown=ONLY_MERGES)", "pass"),
    ],
    "test_a_rejected_change_is_reviewed_again_though_it_comes_back_proved": [
        ("review: a test answers a rejection", "if doubt is Doubt.NONE and any(", "if False and any("),
    ],
    "test_tests_may_change_where_the_user_says_so": [
        ("verdict: tests may never change", 'may_change_tests = task.tests == "change"', "may_change_tests = False"),
    ],
    "test_a_check_that_names_an_empty_new_test_proves_nothing": [
        ("own check: any pass proves", "fails_without=fails_without)", "fails_without=True)"),
    ],
    "test_a_check_that_is_edited_meanwhile_is_the_one_that_counts": [
        ("own check: an edited one is not run", "held = self._hold_for_own_checks(entries)", "held = None"),
    ],
    "test_a_group_whose_last_task_is_dropped_has_its_check_run_and_its_failure_mended": [
        (
            "own check: a group's is skipped if its last task is dropped",
            'if not last or last.status != "completed":\n        return False',
            'if not last or last.status != "completed":\n        return True',
        ),
    ],
    "test_finished_work_waits_without_its_run_if_its_parent_goes_to_a_person": [
        (
            "ahead: finished work is redone if its parent waits",
            'Rule("waiting", Move.RETRY, Blame.NOBODY, keeps_change=True),\n    Outcome.LOST',
            'Rule("waiting", Move.RETRY, Blame.NOBODY),\n    Outcome.LOST',
        ),
    ],
    "test_a_chain_goes_on_while_its_checks_run_but_no_further_than_allowed": [
        ("ahead: a job lacks its parent's work", "if parent.landed_at or not parent.has_files:", "if True:"),
    ],
    "test_tests_land_with_the_first_change_that_passes_them": [
        ("tests first: they land though they fail", "failures[tests] = failure.text", "best = more"),
        ("tests first: a job is not given them", "if not layered.applied:", "if True:"),
    ],
    "test_an_agents_word_excuses_only_tests": [
        (
            "tests first: an agent's word excuses code",
            'if code and candidate.attempt.task.tests != "first":',
            "if False:",
        ),
    ],
    "test_an_agents_word_needs_a_task_that_could_pass_them": [
        (
            "tests first: they wait for nobody",
            'if change in hopeless and attempt.task.tests != "first"',
            'if False and attempt.task.tests != "first"',
        ),
    ],
    "test_waiting_does_not_skip_a_tasks_own_check": [
        ("tests first: they skip the task's own check", "None if tried else _why_it_cannot_wait(candidate)", "None"),
    ],
    "test_the_last_task_that_could_pass_them_must": [
        ("tests first: the last task need not pass them", "if tried and must_pass and", "if tried and False and"),
    ],
    "test_weakened_tests_wait_for_a_person": [
        ("tests first: they may be weakened", "judging.weakened(probes) or found", "found"),
    ],
    "test_later_tests_cannot_weaken_earlier_ones_unseen": [
        ("tests first: later ones weaken them unseen", "yield sets[:index]", "pass"),
    ],
    "test_a_run_does_not_end_well_while_tests_wait": [
        ("tests first: a run ends well while they wait", '"stuck" if reasons else "drained"', '"drained"'),
    ],
}
