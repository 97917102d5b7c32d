"""Mutations of the way from landed work to a pull request: the audit, the base, the delivery, and following it."""

AUDIT = {
    "test_a_gap_becomes_a_task_with_the_plans_rules_and_a_tree_is_audited_once": [
        ("delivery: an audit's gaps count as a pass", 'if verdict == "approve":', "if verdict:"),
    ],
    "test_findings_that_remain_wait_for_a_person": [
        (
            "delivery: an audit's rounds have no end",
            "if not has_rounds_left(plan.audits_on(inspection.run.repository.branch)):",
            "if len(plan.audits) > 2:",
        ),
    ],
    "test_rounds_are_counted_since_a_pass_or_a_person": [
        ("delivery: an audit gets one round more", "concluded))) < MOST_ROUNDS", "concluded))) <= MOST_ROUNDS"),
    ],
    "test_findings_become_tasks_and_lose_no_word": [
        ("delivery: an audit adds any number of tasks", "if not gaps or len(gaps) > MOST_FINDINGS:", "if not gaps:"),
    ],
    "test_a_merge_and_a_round_of_feedback_pay_for_no_further_audit": [
        ("delivery: any new tree pays for an audit", "if any(it.covers == covers for it in earlier) or not", "if not"),
        (
            "delivery: feedback pays for an audit",
            "covering(plan.planned_tasks())",
            "covering(plan.tasks_in(plan.root))",
        ),
    ],
    "test_an_audit_that_cannot_be_had_is_left_for_the_next_run": [
        ("delivery: an audit starts past the budget", "if bound := self._attempts.bound_reached():", 'if bound := "":'),
    ],
}

BASE = {
    "test_a_conflict_or_a_failed_check_makes_no_branch_and_loses_nothing": [
        ("delivery: the base comes in unchecked", "if failure := self._failure(new, what):", 'if failure := "":'),
    ],
    "test_an_agent_resolves_a_conflict_first_and_answers_only_for_its_own_edits": [
        (
            "delivery: a conflict with the base lands with its markers",
            "self.tip, what)\n        if conflicts:",
            "self.tip, what)\n        if False:",
        ),
    ],
    "test_a_base_that_has_parted_from_its_upstream_comes_in_with_it": [
        ("delivery: the base's upstream is not followed", "(upstream(repository, ref), named(", "(None, named("),
    ],
    "test_a_plan_keeps_its_base_and_another_base_gets_a_branch_of_its_own": [
        ("delivery: a plan's base is not stored", "deliveries.save_base(tx, base)", "pass"),
    ],
    "test_a_commit_that_the_user_took_back_is_not_delivered": [
        ("delivery: it has what the user took back", "undone = self._undone(list(tips), heads)", "undone = ()"),
    ],
}

CONTENTS = {
    "test_a_delivery_is_on_top_of_the_users_branch_ticked_and_leaves_their_checkout_alone": [
        ("delivery: no box is ticked", "replay.edit(repository, shaped.tree, plan_files)", "shaped.tree"),
    ],
    "test_a_delivery_that_fails_the_check_makes_no_branch": [
        ("delivery: its own commit is not checked", "if receipt not in chosen.keys:", "if False:"),
    ],
    "test_no_branch_of_the_users_is_overwritten": [
        ("delivery: it overwrites the user's branch", "if not is_delivery or repository", "if repository"),
        (
            "delivery: it overwrites a checked-out branch",
            "is_delivery or repository.is_checked_out(name):",
            "is_delivery:",
        ),
    ],
    "test_rejected_code_is_left_out_and_a_task_done_twice_is_one_commit": [
        (
            "delivery: rejected code is in it",
            'elif stored.items[change.task].status == "completed":',
            "elif True:",
        ),
        ("delivery: a task done twice is two commits", "if len(by_owner) == len(new) or not as_landed:", "if True:"),
    ],
    "test_a_task_whose_branch_was_deleted_is_named_and_not_ticked": [
        ("delivery: work that it lacks is ticked", "undelivered.union(lost, ", "undelivered.union("),
    ],
}

PULL_REQUEST = {
    "test_a_pull_request_is_pushed_only_when_asked_and_its_words_stay_text": [
        ("delivery: it is pushed unasked", "        if not self._options.pr:\n", "        if False:\n"),
        (
            "delivery: its title mentions people",
            'inert.line("; ".join(item.title for item in items), MOST_TITLE)',
            '"; ".join(item.title for item in items)',
        ),
    ],
    "test_a_secret_is_pushed_only_if_a_person_has_approved_it_or_pushed_it": [
        ("delivery: an unsearched secret is pushed", "leaks.unapproved(self.store, self.repository, tip, known)", "[]"),
    ],
    "test_a_secret_in_a_commit_of_the_users_is_not_pushed_until_they_push_it": [
        ("remote: the user's secret is pushed", "        self._require_no_secret(commit)\n", ""),
    ],
    "test_a_push_in_the_middle_of_a_delivery_is_kept": [
        ("delivery: its push is forced", '"-q", "--no-force", "--no-follow-tags"', '"-q", "--force"'),
    ],
    "test_what_others_pushed_is_not_undone_though_the_integration_branch_could_not_take_it": [
        ("delivery: it undoes what others pushed", "        if catch_up.obstacle:", "        if False:"),
    ],
    "test_each_plan_has_its_own_and_neither_gets_what_was_pushed_to_the_other": [
        (
            "delivery: a plan's work goes into another's pull request",
            "elif not (change and scope.covers(change.task)):",
            "elif not change:",
        ),
    ],
    "test_an_outage_loses_nothing_and_opens_no_second_one": [
        ("delivery: an unrecorded pull request is not found", "else host.find_open(request)", "else None"),
    ],
    "test_a_clone_finds_the_one_that_another_opened_and_did_not_record": [
        ("delivery: each clone opens its own", "if not wish.name and name != repository.branch:", "if False:"),
    ],
    "test_deliveries_at_the_same_time_open_one": [
        ("delivery: two go on at once", 'with turns.alone(repository, "delivering"):', "if True:"),
    ],
    "test_it_does_not_stay_a_draft_because_an_answer_was_lost": [
        ("delivery: it stays a draft", "self._save(request._replace(is_draft=None), items)", "pass"),
    ],
    "test_a_pull_request_that_is_closed_while_an_agent_works_is_not_opened_again": [
        (
            "delivery: a run opens another once it is closed",
            "if last.request and not self._jetpack.is_open(last.request):",
            "if False:",
        ),
    ],
}

TEXT = {
    "test_words_lose_what_a_forge_would_act_on_and_nothing_else": [
        (
            "delivery: words close an issue",
            "    changed = 1\n    while changed:",
            "    changed = 0\n    while changed:",
        ),
        ("delivery: words mention people", "return MENTION.sub(WIDE_AT, words)", "return words"),
        ("delivery: words skip CI", 'SKIPPING.sub(r"(\\1)", ', 'SKIPPING.sub(r"[\\1]", '),
        ("delivery: words pass for a trailer", 'KNOWN_TRAILER.sub(r"\\1 - ", words)', "words"),
    ],
    "test_a_secret_is_masked_though_a_colour_or_a_cut_falls_in_it": [
        ("delivery: words keep their secrets", 'mask(UNSEEN.sub("", LINE_ENDS', 'str(UNSEEN.sub("", LINE_ENDS'),
    ],
    "test_nobodys_words_act_even_in_the_message_of_a_squash_merge": [
        ("delivery: the description quotes words as they are", "{inert.block(said)}", "{said}"),
    ],
}

FOLLOWING = {
    "test_what_a_thread_leads_to": [
        (
            "delivery: anybody's comment gives work",
            "tuple(it for it in thread.comments if it.author in seen.writers)",
            "thread.comments",
        ),
        ("delivery: anybody's mark counts", " and (comment.is_mine or comment.author in seen.writers)", ""),
        ("delivery: a comment gives two tasks", "comment.id not in covered and comment.body", "comment.body"),
        ("delivery: an unrecorded reply is sent again", "record.covers[-1] in answered or not", "not"),
        ("delivery: a reply comes before its commit", "elif stage is Stage.DONE:", "else:"),
    ],
    "test_what_reviews_lead_to": [
        (
            "delivery: anybody's review gives work",
            '"CHANGES_REQUESTED" and comment.author in seen.writers:',
            '"CHANGES_REQUESTED":',
        ),
    ],
    "test_what_a_failed_check_leads_to": [
        ("delivery: a red check is tried for ever", "if len(recent) >= ROUNDS else", "if False else"),
        ("delivery: agents mend the base's red check", "    if fails_on_base:", "    if False:"),
    ],
    "test_many_failures_give_few_tasks_and_a_second_look_no_more": [
        ("delivery: every red check is a task", "len(taken) >= MOST_CHECKS", "False"),
    ],
    "test_checks_threads_and_reviews_become_tasks_and_are_answered_once": [
        ("delivery: everybody may write", "for comment in comments if self.of(comment)}", "for comment in comments}"),
        (
            "delivery: a reply quotes words as they are",
            "inert.block(ending(plain(result), MOST_REPLY))",
            "ending(plain(result), MOST_REPLY)",
        ),
    ],
    "test_a_reply_that_outlives_its_killed_look_holds_up_the_next_look": [
        ("delivery: a killed look's reply is sent again", "held_open=[lock]", "held_open=[]"),
    ],
    "test_another_clone_does_not_send_a_reply_that_is_on_its_way": [
        ("delivery: two clones send one reply", "is_ours = self._claim_reply(record)", "is_ours = True"),
    ],
}

BY_TEST = AUDIT | BASE | CONTENTS | PULL_REQUEST | TEXT | FOLLOWING
