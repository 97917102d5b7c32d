"""Mutations of what a run does with its jobs' work, and of delivering it."""

BY_TEST = {
    "test_the_branch_moves_only_from_where_it_was_seen": [
        (
            "landing: the branch moves from wherever it is",
            "MOVED_BY_RUN, self.ref, new, old)",
            "MOVED_BY_RUN, self.ref, new)",
        ),
    ],
    "test_a_branch_that_the_user_checks_out_meanwhile_does_not_move": [
        (
            "landing: a checked-out branch moves",
            "self._require_usable()\n        try:\n            with self._moving:",
            "try:\n            with self._moving:",
        ),
    ],
    "test_changes_are_checked_at_once_on_top_of_each_other_and_those_very_commits_land_in_order": [
        (
            "landing: a change lands unchecked",
            "return not self.needs_check or self.passed_as is not None",
            "return True",
        ),
        (
            "landing: each change is checked without those ahead",
            "onto = stack[-1].commit if stack else state.tip",
            "onto = state.tip",
        ),
    ],
    "test_a_change_is_checked_again_if_another_runner_moves_the_branch": [
        (
            "landing: a check counts for another tip",
            'yield from _forget_check(state, entry)\n        entry.onto = ""',
            'entry.onto = ""',
        ),
    ],
    "test_one_check_covers_a_batch_of_those_that_waited_and_each_lands_as_its_own_commit": [
        (
            "landing: a batch is checked at its first commit",
            "commit=entries[-1].commit, names",
            "commit=entries[0].commit, names",
        ),
    ],
    "test_a_failed_batch_is_halved_until_the_change_at_fault_is_found": [
        ("landing: a failed batch is not halved", "ceil(len(covered) / 2)", "1"),
    ],
    "test_a_change_whose_claim_is_lost_after_its_check_does_not_land": [
        (
            "landing: a lost claim lands",
            "self._run.jetpack.begin_landing(attempt.claim, change, repository.branch, checked_tree)",
            "pass",
        ),
    ],
    "test_a_killed_runner_lands_nothing_twice_and_a_saved_job_is_not_run_again": [
        (
            "landing: what has landed is not recognised",
            "if commit := commits.find_landed(run.repository, change):",
            "if commit := None:",
        ),
    ],
    "test_a_job_that_finished_unseen_is_paid_for_and_lands_without_running_again": [
        ("landing: a saved job runs again", "if is_handed_in and task:", "if is_handed_in and task and site.shares:"),
    ],
    "test_work_on_an_old_text_does_not_complete_the_new": [
        (
            "landing: work on an old text counts",
            "if change.answers is None or site.jetpack.was_edited(maker):",
            "if False:",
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
        (
            "capture: an edit to setup's file lands",
            "was_ignored or (earlier and earlier.old.mode == ABSENT):",
            "was_ignored:",
        ),
        ("capture: what is left out is lost", "if work.left_out:", "if False:"),
    ],
    "test_of_a_file_that_both_changed_only_the_jobs_lines_are_taken": [
        ("capture: setup's lines land with the job's", "work.update(apart)", "pass"),
    ],
    "test_an_ignored_file_is_saved_only_if_the_job_made_it_and_added_it_by_force": [
        (
            "capture: a file added by force is lost",
            "added.append(path)\n        elif path in entries",
            "pass\n        elif path in entries",
        ),
    ],
    "test_files_that_a_job_hid_by_going_sparse_are_not_deleted": [
        ("capture: files that a job hid are deleted", 'in entries and tag == "S" and', "in entries and False and"),
    ],
    "test_new_secrets_are_left_out_and_kept_aside_and_their_lookalikes_land": [
        (
            "screen: a secret's name is not known",
            "by_content or any(fnmatch(name, it) for it in SECRET_NAMES)",
            "by_content",
        ),
        ("screen: a private key is not known", "if by_content or any(", "if any("),
        ("screen: an example counts as a secret", " or NOT_SECRET.search(name):", ":"),
        ("screen: what it leaves out stays in the commit", "trees.edit(self.repository, tree, put_back)", "tree"),
    ],
    "test_links_out_of_the_tree_are_left_out": [
        (
            "screen: a link out of the tree lands",
            'normpath(target).split("/")[0] in ("", "..")',
            'normpath(target).split("/")[0] in ("",)',
        ),
    ],
    "test_ticks_in_a_loaded_plan_are_left_out_and_its_other_edits_are_not": [
        ("screen: a job's ticks land", "elif change.path in self.plans:", "elif False:"),
    ],
    "test_flags_are_logged_and_conflict_markers_fail_the_attempt": [
        ("screen: conflict markers land", "if marked and has_answer:", "if False:"),
    ],
    "test_an_edit_to_what_the_check_runs_lands_and_is_flagged": [
        ("screen: an edited check is not flagged", "self._of_the_check(parent, changes)", "[]"),
    ],
    "test_fewer_tests_are_flagged_and_moved_ones_are_not": [
        ("screen: fewer tests are not flagged", "if tests.total() < 0:", "if False:"),
    ],
    "test_a_change_is_not_blamed_for_one_ahead_of_it": [
        (
            "whose fault: a change is blamed for one ahead",
            "elif onto == state.tip:",
            "elif onto == state.tip or entry.failure:",
        ),
    ],
    "test_a_change_that_passes_the_second_time_lands_as_flaky_and_nothing_starts_beside_that_check": [
        ("whose fault: a flaky check is not flagged", "entry.is_flaky = True", "pass"),
        (
            "whose fault: one failure is enough",
            "entry.was_disturbed = bool(check.beside)",
            "entry.standing = Standing.FAILED_TWICE",
        ),
    ],
    "test_a_conflict_counts_only_once_the_other_change_has_landed": [
        (
            "whose fault: a conflict with a waiting change counts",
            "elif onto == state.tip:",
            "elif onto == state.tip or entry.conflicts:",
        ),
    ],
    "test_a_conflict_uses_no_attempt_and_the_next_brief_names_the_files_and_the_branch": [
        (
            "whose fault: a conflict uses an attempt",
            'Outcome.CONFLICT: Rule("conflict", Move.RETRY, Blame.NOBODY',
            'Outcome.CONFLICT: Rule("conflict", Move.RETRY, Blame.NOBODY, uses_attempt=True',
        ),
    ],
    "test_conflicts_use_an_attempt_after_five": [
        ("whose fault: conflicts are free for ever", ">= FREE_CONFLICTS", ">= 2 * FREE_CONFLICTS"),
    ],
    "test_three_changes_that_fail_as_the_base_does_stop_the_queue": [
        (
            "whose fault: the base is never blamed",
            "if base and alike and not state.has_passed",
            "if False and not state.has_passed",
        ),
    ],
    "test_a_change_that_fails_otherwise_than_the_base_is_to_blame": [
        ("whose fault: the base is blamed for any failure", " and entry.failure.signature == base.signature:", ":"),
    ],
    "test_a_limit_is_waited_out_with_no_attempt_and_the_work_is_kept": [
        (
            "whose fault: a limit uses an attempt",
            'Rule("limited", Move.RETRY, Blame.CREW,',
            'Rule("limited", Move.RETRY, Blame.CREW, uses_attempt=True,',
        ),
    ],
    "test_with_no_login_at_all_the_run_stops_after_one_try": [
        (
            "whose fault: no login uses an attempt",
            '"no login", Move.RETRY, Blame.CREW,',
            '"no login", Move.RETRY, Blame.CREW, uses_attempt=True,',
        ),
    ],
    "test_a_limit_with_no_reset_time_doubles_the_rest_up_to_a_quarter_of_an_hour_and_is_news_once": [
        ("whose fault: rests do not grow", "pause * 2 ** min(rest.in_a_row, 20)", "pause"),
    ],
    "test_an_idle_agent_is_reminded_once_and_then_a_person_decides": [
        (
            "whose fault: an agent that did nothing has finished",
            "if ended.by_agent and not (task.result or",
            "if False and not (task.result or",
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
        ("review: a reviewer's rejection lands", 'None, opinion.verdict == "approve",', "None, True,"),
    ],
    "test_a_bound_is_reached_at_its_very_value": [
        (
            "money: a run goes on with the budget spent",
            "(spent.cost_usd or 0) >= self.budget",
            "(spent.cost_usd or 0) > self.budget",
        ),
        ("money: tokens are not bounded", "(spent.tokens or 0) >= self.tokens", "False"),
    ],
    "test_a_bound_starts_nothing_more_and_lets_running_work_land": [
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
        ("review: a change lands without one", "if settings.review and settings.review != AUTO:", "if False:"),
    ],
    "test_a_change_that_fails_the_check_is_not_shown_to_the_reviewer": [
        ("review: an unchecked change is shown", "if progress.need and is_checked else", "if progress.need else"),
    ],
    "test_an_approval_does_not_cover_other_work": [
        ("review: an approval outlives a conflict or an edit", "keep_change=rule.keeps_change)", "keep_change=True)"),
    ],
    "test_a_verdict_is_read_strictly": [
        ("review: a verdict need not be last", " or found[0].end() != len(reply):", ":"),
    ],
    "test_work_that_is_rejected_as_it_lands_does_not_complete_the_task": [
        (
            "review: a landing undoes a rejection",
            "if change.state is State.REJECTED:\n        return\n",
            "if False:\n        return\n",
        ),
        (
            "review: the next job does not wait for rejected work to land",
            "if earlier.phase == Stage.LAND]",
            "if False]",
        ),
    ],
    "test_a_revert_that_conflicts_or_breaks_the_check_is_flagged_and_the_agent_is_told": [
        ("review: a revert is not checked", "(kind is Kind.WORK or check.scope is Scope.PROJECT)", "kind is Kind.WORK"),
    ],
    "test_a_change_lands_only_on_its_own_branch": [
        (
            "change: a run takes up one for another branch",
            "if change and change.branch != run.repository.branch:",
            "if False:",
        ),
    ],
    "test_the_store_lets_a_change_land_only_on_its_branch_and_with_the_tree_that_passed": [
        (
            "change: the store lets it land on another branch",
            " or change.branch != branch:\n        raise Refused",
            ":\n        raise Refused",
        ),
        ("evidence: the store asks for none", "if not rules.is_met(need, evidence, checked_tree):", "if False:"),
    ],
    "test_a_run_without_a_check_lands_only_what_has_passed_one_as_it_is": [
        (
            "change: it loses its need for a check",
            "change.needs if need != EXAMINED}",
            "change.needs if need.kind is not NeedKind.CHECK}",
        ),
        ("evidence: it counts for another tree", " and found.tree in (None, tree):", ":"),
    ],
    "test_a_change_that_was_to_be_reviewed_waits_for_a_person_in_a_run_with_no_reviewer": [
        (
            "change: it loses its need for a review",
            "change.needs if need != EXAMINED}",
            "change.needs if need.kind is not NeedKind.REVIEW}",
        ),
    ],
    "test_files_that_have_passed_a_check_are_not_put_to_it_again": [
        ("evidence: it counts for another check", " and found.need.digest in (need.digest, PERSON)", ""),
    ],
    "test_it_goes_to_a_person_if_it_comes_back_unchanged_even_on_newer_code": [
        ("rejected work: it lands when it comes back unchanged", "doubts.append(UNCHANGED)", "pass"),
        (
            "rejected work: it is not known on newer code",
            "commits.apply(repository, commit, base) == (tree, [])",
            "commit.tree == tree",
        ),
    ],
    "test_a_rejected_answer_of_no_change_is_not_accepted_the_second_time": [
        (
            "rejected work: an empty answer passes the second time",
            "rejected_on_branch(earlier) or handed_in_empty",
            "rejected_on_branch(earlier)",
        ),
    ],
    "test_one_that_the_job_leaves_alone_goes_to_a_person_and_its_work_is_kept": [
        (
            "change: a conflict without markers lands",
            "tuple(path for path in work.unresolved if path not in with_markers)",
            "()",
        ),
    ],
    "test_it_is_remembered_over_an_attempt_that_fails_until_one_resolves_it": [
        ("change: a conflict without markers is forgotten", "*(own.unresolved if own else ()), ", ""),
    ],
    "test_rejected_code_is_named_wherever_a_merge_would_be_advised": [
        (
            "rejected work: a merge of it is advised",
            'if rejected:\n            yield f"Do not merge',
            'if False:\n            yield f"Do not merge',
        ),
    ],
    "test_it_is_named_only_while_it_is_there": [
        ("rejected work: its code is not flagged", "list(of_rejected_code(rejected))", "[]"),
        (
            "rejected work: it is named after it is mended",
            "update(tx, rules.rejected_on_branch(earlier), state=State.LANDED)",
            "pass",
        ),
    ],
    "test_those_of_an_attempt_that_failed_go_with_its_work": [
        (
            "flags: they outlast the work that they were about",
            "if made and still_counts and made[-1].state is not State.REJECTED:\n            yield made[-1]",
            "yield from (change for change in own if change.state is not State.LANDED)",
        ),
    ],
    "test_those_that_are_still_true_go_on_with_kept_work": [
        ("flags: kept work loses them", "if flag.kind in LASTING and", "if False and"),
    ],
    "test_work_is_built_on_rejected_work_until_that_is_done_again": [
        ("flags: one outlasts the rejection that caused it", " or is_mended", ""),
    ],
    "test_code_that_could_not_be_reverted_is_flagged_until_it_is_changed": [
        (
            "flags: one outlasts a change of its file",
            "for path in flag.paths if path not in work.touched",
            "for path in flag.paths",
        ),
    ],
    "test_a_clone_has_no_credential_of_the_repositorys": [
        ("clone: it gets the user's credentials", " and not NOT_COPIED.fullmatch(setting.key)]", "]"),
        ("clone: it gets the login in an address", 'LOGIN_IN_ADDRESS.sub("", value)', "value"),
    ],
    "test_a_jobs_commit_runs_no_hook_of_the_repositorys": [
        (
            "clone: it gets the user's hooks",
            'COPIED_FILES = ("shallow",',
            'COPIED_FILES = ("hooks/pre-commit", "shallow",',
        ),
    ],
    "test_no_job_setup_or_check_touches_the_users_repository": [
        ("clone: it shares the user's folder of hooks", ", *self._own_hooks()]", "]"),
    ],
    "test_a_push_reaches_no_remote_and_no_path": [
        ("clone: it can push", "config), *OWN_SETTINGS]", "config)]"),
        ("clone: it can push where the user's home says", 'Setting("push.recursesubmodules", NO_PUSH),', ""),
    ],
    "test_changes_that_wait_together_for_a_check_of_one_task_are_each_checked": [
        ("evidence: a check of one task is batched", "settings.batch if is_general else 1", "settings.batch"),
    ],
    "test_a_check_whose_script_is_about_one_task_covers_no_batch_and_no_revert": [
        (
            "evidence: a check's script is not read for its scope",
            "any(VARIABLE in text for text in scripts)",
            "VARIABLE in verify",
        ),
    ],
    "test_failures_that_differ_only_in_numbers_are_alike": [
        ("whose fault: numbers tell failures apart", 'r"[\\d.]+|=+"', '"=+"'),
    ],
    "test_a_change_does_not_land_on_an_approval_that_was_never_recorded": [
        ("review: an approval is stored in two steps", "jetpack.atomically(approve)", "approve()"),
    ],
    "test_a_rejection_that_a_dead_run_had_not_acted_on_stands": [
        (
            "review: a rejection dies with its run",
            "is NeedKind.REVIEW and not found.passed:",
            "is NeedKind.REVIEW and False:",
        ),
    ],
    "test_an_agent_that_was_only_being_asked_for_a_subject_does_not_work_again": [
        ("landing: a job that was asked for a subject runs again", "    _keep_result(attempt, finished)\n", ""),
    ],
    "test_a_job_cannot_put_its_task_off_for_the_night": [
        ("job: it puts its task off for as long as it likes", "min(options[name], LONGEST_WAIT)", "options[name]"),
    ],
    "test_what_is_spent_and_promised_never_exceeds_the_budget": [
        ("budget: the same money is promised twice", "self.spent - self.promised, 0)", "self.spent, 0)"),
    ],
    "test_the_share_of_a_new_job": [
        ("budget: a job starts on a sliver", " or 2 * free < price.usual:", ":"),
    ],
    "test_the_share_of_begun_work": [
        ("budget: an agent is started again for crumbs", "if CRUMBS_IN_A_JOB * pool.free < price.usual:", "if False:"),
    ],
    "test_money_is_kept_back_for_reviews": [
        ("budget: nothing is kept for reviews", "return len(unread) + 1", "return 0"),
    ],
    "test_a_killed_agent_counts_until_its_session_tells_the_cost": [
        ("budget: a killed agent was free", "spent += sum(self._untold.values())", "pass"),
    ],
    "test_many_workers_spend_the_budget_and_no_more": [
        (
            "budget: claims count on the same money",
            "if role is Role.WORK:\n                account.promised",
            "if False:\n                account.promised",
        ),
    ],
    "test_the_users_own_cap_holds_and_uses_an_attempt": [
        ("budget: a share replaces the user's cap", "return min(self) if", "return self.share if"),
    ],
    "test_an_agent_is_stopped_once_it_has_reported_its_tokens": [
        ("budget: running out uses an attempt", "if ended.cut_short == OVER_SHARE and", "if False and"),
    ],
    "test_a_review_that_cannot_be_paid_for_waits_for_the_next_run": [
        (
            "budget: an unpaid review goes to a person",
            "Outcome.NO_LOGIN, Outcome.OUT_OF_BUDGET):\n        return reply",
            "Outcome.NO_LOGIN):\n        return reply",
        ),
    ],
    "test_which_endings_move_a_task_on": [
        ("model: any ending moves a task on", "return attempt.ending in OWN_FAULTS", "return True"),
    ],
    "test_a_conflict_that_uses_an_attempt_still_names_its_files": [
        ("model: a sixth conflict is the model's fault", "outcome=Outcome.CONFLICT_AGAIN", "outcome=Outcome.FAILED"),
    ],
    "test_the_choice": [
        ("model: the task's own is ignored", "models.index(named) if named else 0", "0"),
        (
            "model: a refunded attempt counts",
            "if attempt.is_refunded:\n        return False",
            "if False:\n        return False",
        ),
        ("model: a failure moves no task on", "models.index(model) + 1", "models.index(model)"),
    ],
    "test_a_rejection_counts_once_against_the_attempt_before_it": [
        ("model: a person's rejection does not count", "found.add(before[-1].model)", "pass"),
    ],
    "test_a_reviewer_and_the_audit_use_the_last_of_a_fleets_models": [
        ("model: the cheapest reviews", "crew.models[-1] if", "crew.models[0] if"),
    ],
    "test_a_detached_run_loads_its_plan_is_found_and_lets_its_job_finish": [
        ("stop: it cuts jobs short", "os.kill(os.getpid(), signal.SIGINT)", "os.kill(os.getpid(), signal.SIGTERM)"),
        (
            "detach: the run stays in the terminal's session",
            "pass_fds=[writing], start_new_session=True",
            "pass_fds=[writing]",
        ),
    ],
    "test_a_run_that_cannot_start_fails_as_it_would_without_detaching": [
        (
            "detach: a run that could not start exits 0",
            'Run it again")\n    return status',
            'Run it again")\n    return 0',
        ),
    ],
    "test_stop_now_ends_every_run_even_a_suspended_one": [
        ("stop: it does not wait for the run", "while any(run.is_alive() for run in runs):", "while False:"),
        ("stop: --now lets the jobs finish", "Request.NOW if now else Request.FINISH", "Request.FINISH"),
    ],
    "test_a_process_that_has_a_runs_number_is_left_alone": [
        (
            "stop: it wakes a stranger with the run's number",
            "if os.path.realpath(run.file) in (file.path for file in process.open_files()):",
            "if True:",
        ),
    ],
    "test_a_claim_whose_proof_cannot_be_written_is_not_made": [
        (
            "recovery: a claim commits before its proof is written",
            "self._ranked(self._write_shared, lambda tx: _keeping(claims.take_best(tx, terms), keep_proof))",
            "_keeping(self._take(terms), keep_proof)",
        ),
    ],
}
