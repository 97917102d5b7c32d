"""Mutations of what a run does with its jobs' work, and of delivering it."""

BY_TEST = {
    "test_the_branch_moves_only_from_where_it_was_seen": [
        (
            "landing: the branch moves from wherever it is",
            "MOVED_BY_RUN, self.ref, new, old)",
            "MOVED_BY_RUN, self.ref, new)",
        ),
    ],
    "test_a_jobs_move_of_the_branch_is_undone_and_its_commit_is_kept": [
        (
            "landing: a job may move the branch",
            "(rightful := self._rightful(now)) == now:",
            "(rightful := now) == now:",
        ),
    ],
    "test_a_branch_that_the_user_checks_out_meanwhile_does_not_move": [
        (
            "landing: a checked-out branch moves",
            "self._require_usable()\n        return self._swap(old, new)",
            "return self._swap(old, new)",
        ),
    ],
    "test_changes_are_checked_at_once_on_top_of_each_other_and_those_very_commits_land_in_order": [
        (
            "landing: a change lands unchecked",
            "if self._checker and not change.passed), len(stack))",
            "if False), len(stack))",
        ),
        (
            "landing: each change is checked without those ahead",
            "onto = stack[-1].commit if stack else tip",
            "onto = tip",
        ),
    ],
    "test_a_change_is_checked_again_if_another_runner_moves_the_branch": [
        (
            "landing: a check counts for another tip",
            "self._forget_check(change)\n        tree, change.conflicts",
            "tree, change.conflicts",
        ),
    ],
    "test_one_check_covers_a_batch_of_those_that_waited_and_each_lands_as_its_own_commit": [
        (
            "landing: a batch is checked at its first commit",
            "self._check, batch[-1].commit",
            "self._check, batch[0].commit",
        ),
    ],
    "test_a_failed_batch_is_halved_until_the_change_at_fault_is_found": [
        ("landing: a failed batch is not halved", "None, ceil(len(check.changes) / 2)", "None, 1"),
    ],
    "test_a_change_whose_claim_is_lost_does_not_land_under_the_next": [
        ("landing: a lost claim lands", "if not change.may_land():", "if False:"),
    ],
    "test_a_killed_runner_lands_nothing_twice_and_a_saved_job_is_not_run_again": [
        (
            "landing: what has landed is not recognised",
            "self._landed_before = self._earlier_work.landed(*also)",
            "self._landed_before = None",
        ),
        ("landing: a saved job runs again", "self._take_over() or self._produce(log)", "self._produce(log)"),
    ],
    "test_work_on_an_old_text_does_not_complete_the_new": [
        (
            "landing: work on an old text counts",
            "return differs and self._jetpack.outdated(self._record)",
            "return False",
        ),
    ],
    "test_what_setup_made_or_edited_is_in_no_history_though_the_job_committed_it": [
        (
            "capture: what setup did is the job's",
            "if before.tree == before.start_tree and not before.ignored:",
            "if True:",
        ),
    ],
    "test_an_edit_to_a_file_that_setup_made_is_left_out_and_kept_aside": [
        ("capture: an edit to setup's file lands", "(earlier and earlier.old.mode == ABSENT) or", "False or"),
        (
            "capture: what is left out is lost",
            "if (whole := trees.edit(repository, captured.whole, hidden)) != screened.tree:",
            "if False:",
        ),
    ],
    "test_of_a_file_that_both_changed_only_the_jobs_lines_are_taken": [
        ("capture: setup's lines land with the job's", "work[path] = apart or change.new", "work[path] = change.new"),
    ],
    "test_an_ignored_file_is_saved_only_if_the_job_made_it_and_added_it_by_force": [
        ("capture: a file added by force is lost", '(("--add", added),', '(("--add", []),'),
    ],
    "test_files_that_a_job_hid_by_going_sparse_are_not_deleted": [
        ("capture: files that a job hid are deleted", 'in own if tag == "S" and', "in own if False and"),
    ],
    "test_dropped_entries_are_put_back_in_their_order": [
        (
            "capture: a dropped stash entry stays dropped",
            "taken = stash.restore(repository, handover.stash)",
            "taken = []",
        ),
    ],
    "test_new_secrets_are_left_out_and_kept_aside_and_their_lookalikes_land": [
        (
            "screen: a secret's name is not known",
            "by_content or any(fnmatch(name, it) for it in SECRET_NAMES)",
            "by_content",
        ),
        ("screen: a private key is not known", "if by_content or any(", "if any("),
        ("screen: an example counts as a secret", " or NOT_SECRET.search(name):", ":"),
        (
            "screen: what it leaves out stays in the commit",
            "tree = trees.edit(self.repository, tree, reverted)",
            "pass",
        ),
    ],
    "test_links_out_of_the_tree_are_left_out": [
        ("screen: a link out of the tree lands", '.split("/")[0] in ("", "..") else', '.split("/")[0] in ("",) else'),
    ],
    "test_a_popped_entry_is_put_back_and_its_files_are_left_out": [
        ("screen: the user's stash lands", "if (change.path, change.new.blob) in stashed:", "if False:"),
    ],
    "test_ticks_in_a_loaded_plan_are_left_out_and_its_other_edits_are_not": [
        ("screen: a job's ticks land", "elif change.path in self.plans and", "elif False and"),
    ],
    "test_flags_are_logged_and_conflict_markers_fail_the_attempt": [
        ("screen: conflict markers land", "if saved.marked:\n", "if False:\n"),
    ],
    "test_an_edit_to_what_the_check_runs_lands_and_is_flagged": [
        ("screen: an edited check is not flagged", "list(self._of_the_check(changes))", "[]"),
    ],
    "test_fewer_tests_are_flagged_and_moved_ones_are_not": [
        ("screen: fewer tests are not flagged", "sorted({*gone, *fewer})", "sorted(gone)"),
    ],
    "test_a_change_is_not_blamed_for_one_ahead_of_it": [
        ("whose fault: a change is blamed for one ahead", "elif onto == tip and change.failed:", "elif change.failed:"),
    ],
    "test_a_change_that_passes_the_second_time_lands_as_flaky_and_nothing_starts_beside_that_check": [
        ("whose fault: a flaky check is not flagged", "change.flaky |= not result.failure", "pass"),
        (
            "whose fault: one failure is enough",
            '"to recheck", bool(change.check and change.check.overlapped)\n        self._forget_check(change)',
            '"failed twice", False',
        ),
    ],
    "test_a_conflict_counts_only_once_the_other_change_has_landed": [
        ("whose fault: a conflict with a waiting change counts", "elif onto == tip:\n", "else:\n"),
    ],
    "test_a_conflict_uses_no_attempt_and_the_next_brief_names_the_files_and_the_branch": [
        ("whose fault: a conflict uses an attempt", '"failed" if too_many else "conflict"', '"failed"'),
    ],
    "test_conflicts_use_an_attempt_after_five": [
        (
            "whose fault: conflicts are free for ever",
            "self._earlier) >= FREE_CONFLICTS",
            "self._earlier) >= 2 * FREE_CONFLICTS",
        ),
    ],
    "test_three_changes_that_fail_as_the_base_does_stop_the_queue": [
        ("whose fault: the base is never blamed", "if in_doubt and base and fail_alike(", "if False and fail_alike("),
    ],
    "test_a_change_that_fails_otherwise_than_the_base_is_to_blame": [
        ("whose fault: the base is blamed for any failure", " and fail_alike(base, failure)]", "]"),
    ],
    "test_a_limit_is_waited_out_with_no_attempt_and_the_work_is_kept": [
        (
            "whose fault: a limit uses an attempt",
            'if outcome.kind in ("failed", "looped"):',
            'if outcome.kind in ("failed", "looped", "limited"):',
        ),
    ],
    "test_with_no_login_at_all_the_run_stops_after_one_try": [
        (
            "whose fault: no login uses an attempt",
            'if outcome.kind in ("failed", "looped"):',
            'if outcome.kind in ("failed", "looped", "no login"):',
        ),
    ],
    "test_a_limit_with_no_reset_backs_off_and_is_told_once": [
        ("whose fault: rests do not grow", "self._pause * 2 ** min(self._in_a_row[command], 20)", "self._pause"),
    ],
    "test_an_idle_agent_is_reminded_once_and_then_a_person_decides": [
        (
            "whose fault: an agent that did nothing has finished",
            "if not start.is_evidence and self._is_idle(",
            "if False and self._is_idle(",
        ),
    ],
    "test_a_repair_resumes_the_session_and_its_cost_is_counted_once": [
        ("money: a resumed session is paid twice", "own[field] -= before", "pass"),
    ],
    "test_a_session_that_cannot_be_resumed_costs_no_attempt_and_no_money_is_missed": [
        (
            "money: a new session is taken for the old",
            "if not self.session:\n            self.session_usage = Usage()",
            "pass",
        ),
    ],
    "test_a_change_or_its_own_done_is_evidence_also_after_the_reminder": [
        (
            "money: a reminder's cost replaces the job's",
            "Usage.total([self._spent_before, Usage(**own)])",
            "Usage(**own)",
        ),
    ],
    "test_a_killed_agent_has_its_tokens_counted_once": [
        (
            "money: a repeated step is counted twice",
            'self._steps[part["id"].text] =',
            "self._steps[str(len(self._steps))] =",
        ),
    ],
    "test_a_reviewers_findings_go_to_the_authors_session_and_its_cost_counts": [
        ("money: a review is free", "Usage.total(job.usage for job in self.jobs)", "self.job.usage"),
        ("review: a reviewer's rejection lands", 'if opinion.verdict == "approve":', "if opinion.verdict:"),
    ],
    "test_a_bound_starts_nothing_more_and_lets_running_work_land": [
        (
            "money: a task starts with the budget spent",
            "(spent.cost_usd or 0) >= self.budget",
            "(spent.cost_usd or 0) > self.budget",
        ),
        ("money: tokens are not bounded", "(spent.tokens or 0) >= self.tokens", "False"),
        (
            "money: ended attempts are forgotten",
            "self._spent = Usage.total([self._spent, attempt.usage])",
            "self._spent = attempt.usage",
        ),
    ],
    "test_a_bound_that_cannot_be_kept_is_refused_or_stops_the_run": [
        ("money: an unknown cost counts as none", "self.budget is not None and finished.cost_usd is None", "False"),
    ],
    "test_a_change_waits_for_a_person_and_lands_in_a_later_run_without_its_job": [
        (
            "review: a change lands without one",
            "self._review(work, log) or self._land(work, log)",
            "self._land(work, log)",
        ),
    ],
    "test_a_change_that_fails_the_check_is_not_shown_to_the_reviewer": [
        ("review: an unchecked change is shown", 'lands=False)).kind != "passed":', 'lands=False)).kind == "stopped":'),
    ],
    "test_an_approval_does_not_cover_other_work": [
        (
            "review: an approval outlives a conflict or an edit",
            "outcome.conflicts, keep_change=undecided)",
            'outcome.conflicts, keep_change=outcome.kind != "edited")',
        ),
    ],
    "test_a_verdict_is_read_strictly": [
        ("review: a verdict need not be last", " or found[0].end() != len(reply):", ":"),
    ],
    "test_work_that_is_rejected_as_it_lands_does_not_complete_the_task": [
        (
            "review: rejected work completes its task",
            'event.kind in ("rejected", "interrupted")',
            'event.kind == "interrupted"',
        ),
    ],
    "test_a_revert_that_conflicts_or_breaks_the_check_is_flagged_and_the_agent_is_told": [
        (
            "review: a revert is not checked",
            'needs_check="JETPACK_TASK_ID" not in (self._settings.verify or "")',
            "needs_check=False",
        ),
    ],
    "test_a_delivery_is_on_top_of_the_users_branch_ticked_and_leaves_their_checkout_alone": [
        (
            "delivery: no box is ticked",
            "trees.edit(repository, last.tree, entries), last.message",
            "last.tree, last.message",
        ),
    ],
    "test_a_conflict_or_a_failed_check_makes_no_branch_and_loses_nothing": [
        ("delivery: it is not checked", "if check(commit, variables).failure and", "if False and"),
    ],
    "test_no_branch_of_the_users_is_overwritten": [
        ("delivery: it overwrites the user's branch", "if (name, old) in ours and not in_use", "if not in_use"),
        ("delivery: it overwrites a checked-out branch", "in ours and not in_use and", "in ours and"),
    ],
    "test_rejected_code_is_left_out_and_a_task_done_twice_is_one_commit": [
        (
            "delivery: rejected code is in it",
            '[(task.id, commit)] * (task.status == "completed")',
            "[(task.id, commit)]",
        ),
        ("delivery: a task done twice is two commits", "if made and len(by_task) < len(chosen):", "if False:"),
    ],
    "test_a_task_whose_branch_was_deleted_is_named_and_not_ticked": [
        ("delivery: work that it lacks is ticked", "undelivered.update(lost)", "pass"),
    ],
    "test_a_pull_request_is_pushed_only_when_asked_and_its_words_stay_text": [
        ("delivery: it is pushed unasked", "Target.of(repository) if options.pr else None", "Target.of(repository)"),
    ],
}
