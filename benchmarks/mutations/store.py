"""Mutations of the store's rules, and of reloading."""

BY_TEST = {
    "test_ownership_is_the_token_not_the_name": [
        ("fencing: any token will do", "proof.token == token if", "True if"),
        ("fencing: a name will do for a token", "proof.token == token if", "proof.agent == terms.agent if"),
    ],
    "test_a_late_holder_loses_a_task_that_has_been_blocked_since": [
        ("fencing: a late holder ignores dependencies", '"failed") and not task.blockers and', '"failed") and'),
    ],
    "test_a_late_holder_may_go_on_and_gets_its_attempt_back": [
        ("fencing: a late holder keeps the used attempt", "max(task.attempts - 1, 0)", "task.attempts"),
    ],
    "test_complete_and_next_asks_the_same_again_and_may_be_repeated": [
        ("fencing: a repeated done --next takes a second task", "if repeated and hold.token:", "if False:"),
    ],
    "test_a_token_dies_with_its_claim": [
        ("fencing: a token outlives a release", '"expired", "completed"})', '"expired", "completed", "released"})'),
    ],
    "test_a_token_is_dead_after_a_failure_even_when_the_backoff_is_over": [
        (
            "fencing: a token outlives a failure",
            '"expired", "completed"})',
            '"expired", "completed", "failed", "activated"})',
        ),
    ],
    "test_a_tick_in_the_plan_does_not_complete_what_a_run_holds": [
        ("completion: no task counts as held by a run", "in claims if Terms.load(terms).gated}", "in claims if False}"),
    ],
    "test_laneq_does_not_complete_what_a_run_holds": [
        ("completion: anyone completes what a run holds", "    require_authority(tx, tasks, authority)\n", ""),
    ],
    "test_a_split_that_leaves_no_work_does_not_complete_what_a_run_holds": [
        (
            "completion: a split completes what a run holds",
            "completion.require_authority(tx, [task], hold.authority)",
            "pass",
        ),
        (
            "completion: a run's token will do for its claim",
            'authority in ("claim", "force"):',
            'authority in ("claim", "force", "holder"):',
        ),
    ],
    "test_a_gated_claim_is_completed_only_by_whoever_made_it": [
        ("completion: a run cannot complete its own task", 'authority in ("claim", "force"):', 'authority == "force":'),
    ],
    "test_a_force_completes_it_and_is_logged": [
        ("completion: force does not overrule a run", 'authority in ("claim", "force"):', 'authority == "claim":'),
    ],
    "test_a_holder_is_told_that_a_tick_got_there_first": [
        ("completion: a token outlives another's completion", '"holder") else {"token": None}', '"holder") else {}'),
    ],
    "test_a_namesakes_result_is_refused_and_a_forced_one_stored": [
        ("completion: a second result replaces the first", 'if hold.authority != "force":', "if False:"),
        ("completion: a second result is silently lost", "_second_result(tx, hold, result)", "pass"),
    ],
    "test_a_late_holder_loses_to_a_new_dependency_or_a_taken_file": [
        ("file conflicts: a late holder ignores them", "blockers and not selection.file_holder(tx, task)", "blockers"),
    ],
    "test_a_named_claim_is_refused_while_another_task_has_its_file": [
        ("file conflicts: a named claim ignores them", "    require_free_files(tx, task)\n", ""),
    ],
    "test_a_change_in_review_keeps_its_files_and_only_a_run_takes_it_up_again": [
        ("review: its files are freed", 'self.held or self.pending_change in ("review", "approved")', "self.held"),
        ("review: anyone completes it", " | {task.id for task in tasks if task.pending_change}", ""),
        ("review: a run takes it unapproved", 'task.pending_change and task.status == "ready" and', "True and"),
        ("review: a dead run loses the approval", '"resumed", "expired", "released"})', '"resumed", "expired"})'),
    ],
    "test_neither_the_author_nor_any_job_can_approve": [
        ("review: the author approves", "attempt.agent == tx.actor and attempt.phase", "False"),
        (
            "review: a job approves",
            'if "JETPACK_TASK_ID" in os.environ:\n            raise',
            "if False:\n            raise",
        ),
    ],
    "test_rejecting_finished_work_puts_it_first_and_tells_what_was_built_on_it": [
        ("rejection: it keeps its place", "    placement.to_top(tx, rows.get(tx, (added or task).id))\n", ""),
        ("rejection: running dependents go on", "    _interrupt(tx, waiting,", "    _interrupt(tx, [],"),
    ],
    "test_a_late_holder_cannot_land_what_was_sent_back_while_its_lease_had_expired": [
        ("rejection: a late holder goes on", "pending_change=pending, token=None)", "pending_change=pending)"),
        ("review: a late holder lands what gave way", "note=why, token=None)", "note=why)"),
    ],
    "test_a_rejection_outlives_a_lease_that_expired_and_was_resumed": [
        ("rejection: a resumed lease forgets it", "- 1, 0), note=note,", "- 1, 0), note=None,"),
    ],
    "test_a_change_that_was_waiting_for_its_check_has_not_landed_if_a_person_completes_the_task": [
        ("attempts: any completion lands their commit", "WHEN :outcome <> 'completed' THEN", "WHEN 1 = 1 THEN"),
    ],
    "test_an_answer_is_a_note_on_the_plan_unless_told_otherwise": [
        ("notes: an answer is always shared", "if answer and share and asked:", "if answer and asked:"),
    ],
    "test_tasks_that_name_one_file_are_never_leased_together": [
        ("file conflicts: files are never freed", "if held and not task.holds_files]", "if False]"),
        ("file conflicts: files are never taken", "if task.holds_files and not held]", "if False]"),
        ("file conflicts: next ignores them", "AND (files = '' OR", "AND (1 = 1 OR"),
    ],
    "test_failures_back_off_with_jitter_and_count_with_expiries_toward_the_cap": [
        ("attempts: a failure is not counted", '{"attempts": task.attempts + 1, "note": reason', '{"note": reason'),
        ("attempts: one too many", "task.attempts + 1 >= task.max_attempts", "task.attempts >= task.max_attempts"),
        ("expiry: it uses no attempt", '{"attempts": task.attempts + 1, "note": why}', '{"note": why}'),
    ],
    "test_every_claim_is_an_attempt_with_its_ending": [
        ("attempts: they are never ended", "attempts.end(tx, moved, name, why)", "pass"),
        (
            "attempts: ending one ends the earlier ones again",
            ":detail WHERE item_id = :id AND ended_at IS NULL",
            ":detail WHERE item_id = :id",
        ),
    ],
    "test_reads_show_expiry_settled_and_the_task_keeps_its_place": [
        ("expiry: leases never end", "    _expire(tx)\n", ""),
        ("expiry: a lease lasts one instant longer", "expiry <= millis", "expiry < millis"),
    ],
    "test_a_group_reopens_with_a_leaf_and_blocks_its_dependents_again": [
        ("roll-up: a reopened task holds nothing up", "if before in CLOSED or after in CLOSED:", "if after in CLOSED:"),
        (
            "roll-up: a group's closing is not passed on",
            "hold_up(tx, items, turn)",
            "hold_up(tx, items if turn > 0 else [], turn)",
        ),
        (
            "roll-up: a group's reopening is not passed on",
            "hold_up(tx, items, turn)",
            "hold_up(tx, items if turn < 0 else [], turn)",
        ),
    ],
    "test_completing_an_optional_task_releases_nothing": [
        ("roll-up: an optional task counts", "for task in tasks if not task.optional]", "for task in tasks]"),
    ],
    "test_a_group_of_dropped_work_releases_nothing_unasked": [
        ("dropped work: its group releases dependents", "tx.defer(groups.refuse_release, [id])", "pass"),
    ],
    "test_the_caller_may_choose": [
        (
            "dropped work: its group is completed",
            "child.optional = 0) THEN 'dropped'",
            "child.optional = 0) THEN 'completed'",
        ),
    ],
    "test_a_reload_that_leaves_only_dropped_work_needs_a_yes": [
        (
            "dropped work: a reload releases dependents unasked",
            "open_before, released):",
            "open_before, []):",
        ),
    ],
    "test_a_task_whose_only_subtask_is_dropped_is_a_task_again": [
        ("dropped work: a task stays a group without subtasks", "WHEN leaf_status IS NOT NULL AND", "WHEN 1 = 0 AND"),
        (
            "dropped work: an optional subtask leaves a group",
            "readiness.shift_open_children(tx, dict.fromkeys(parents, 0))",
            "pass",
        ),
    ],
    "test_only_leaves_are_offered_blocks_are_inherited_and_groups_roll_up": [
        ("inherited blocks: children are not told", "if not flipped_groups:", "if True:"),
        ("inherited blocks: none at load, nor for doctor", "task.blockers += 1", "pass"),
    ],
    "test_a_child_inherits_from_its_parent_and_its_blocks": [
        ("inherited blocks: a new child has none", "parents.values() if parent.blockers}", "()}"),
    ],
    "test_a_moved_task_has_the_blocks_of_its_new_group": [
        ("inherited blocks: a moved item keeps its old ones", "bool(parent.blockers) != bool(old.blockers)", "False"),
    ],
    "test_a_child_has_its_parents_values_but_those_it_states_even_if_they_are_the_defaults": [
        (
            "inheritance: an inherited value beats a stated one",
            "for name in fields if name not in stated}",
            "for name in fields}",
        ),
    ],
    "test_an_edit_in_the_file_reaches_subtasks_that_do_not_state_their_own": [
        ("inheritance: a reload does not reach subtasks", "if fields and not parent.claimable:", "if False:"),
        (
            "inheritance: a reload overwrites a subtask's own value",
            "inheritance.stated_by(child, parent, stated)",
            "()",
        ),
    ],
    "test_a_dropped_subtask_that_comes_back_makes_it_a_group_unless_it_is_held": [
        ("one holder: a held task can be given children", "    if parent.held:", "    if False:"),
    ],
    "test_no_transaction_commits_a_cycle_whoever_writes_it": [
        (
            "cycles: they are let in",
            "if cycle := find_cycle(rows.vertices(",
            "if cycle := None and find_cycle(rows.vertices(",
        ),
        ("cycles: a new edge is not checked", "tx.defer(refuse_cycles, (item for item, _ in edges))", "pass"),
        ("cycles: a move is not checked", "tx.defer(dependencies.refuse_cycles, [item.id])", "pass"),
        ("cycles: new items are not checked among themselves", "if cycle := find_cycle(tasks):", "if cycle := None:"),
    ],
    "test_a_reload_that_closes_a_cycle_between_new_tasks_is_refused": [
        ("cycles: new items are not checked with stored ones", "tx.defer(dependencies.refuse_cycles, waiting)", "pass"),
    ],
    "test_a_dependency_on_a_closed_task_blocks_nothing": [
        ("readiness: an edge to a closed item blocks", " in edges if needed[needs].holds_up)", " in edges)"),
    ],
    "test_an_agent_gets_only_tasks_whose_skills_it_has_all_of": [
        ("skills: one of them will do", "required_skills) <= _folded", "required_skills) & _folded"),
        ("skills: letter case counts", "return {name.casefold() for name in names}", "return set(names)"),
        ("order: the worst set of skills goes first", "return min((task for", "return max((task for"),
    ],
    "test_a_reopened_task_lends_its_priority_again": [
        ("order: reopening leaves ranks stale", "ranks.refresh(tx, tasks[0])", "pass"),
    ],
    "test_a_blocker_inherits_priority_however_indirectly_and_gives_it_back": [
        ("order: closing a blocked task leaves ranks stale", "if task.blockers or not closed]", "if not closed]"),
        ("order: priority is not inherited", "urgency = its_urgency if its_urgency < urgency else urgency", "pass"),
    ],
    "test_the_longest_chain_goes_first_then_fan_out_then_depth": [
        ("order: the chain is ignored", "Rank(priority, placement, longest,", "Rank(priority, placement, 0,"),
        ("order: fan-out is ignored", "longest, fan_out, depths[id]", "longest, 0, depths[id]"),
    ],
    "test_any_fault_in_ranking_one_tree_leaves_the_others_ranked": [
        ("ranking: a fault stops claims", "return {}, {validation.root_of(items[0].id): str(error)}", "raise"),
        ("ranking: a fault leaves other trees unranked", "parts = list(_connected_parts(items))", "parts = [items]"),
    ],
    "test_ranking_does_not_overwrite_an_edit_that_is_made_meanwhile": [
        (
            "ranking: it overwrites a concurrent edit",
            "ranking if _is_current(tx, ranking) else",
            "ranking if True else",
        ),
        ("ranking: an edit to a stale tree leaves no new mark", "DO UPDATE SET mark = :mark", "DO NOTHING"),
    ],
    "test_doctor_notices": [
        ("doctor: ranks are not checked", "found or list(_rank_faults(tx))", "found"),
    ],
    "test_a_running_process_stops_at_a_newer_format": [
        ("formats: a running process goes on at a newer one", "require_known_format(self.driver, version)\n", "pass\n"),
    ],
    "test_a_reload_that_fails_leaves_everything_as_it_was": [
        ("atomicity: a refusal keeps what it wrote", "self._db.rollback()", "self._db.commit()"),
    ],
    "test_a_file_store_is_durable": [
        ("durability: commits do not wait for the disk", "synchronous = FULL", "synchronous = OFF"),
    ],
    "test_a_removed_task_is_dropped_unless_held_or_completed": [
        ("reload: a held task is dropped", "not (it.closed or it.held)", "not it.closed"),
    ],
    "test_a_dependency_that_leaves_the_file_is_removed": [
        ("reload: removed edges stay", "        dependencies.unlink(tx, cut)\n", ""),
    ],
    "test_a_new_tick_completes_and_an_untick_undoes_nothing": [
        ("reload: a new tick is ignored", "if it.now.done and not it.was.done", "if False"),
    ],
    "test_other_fronts_edits_survive_unless_the_file_changed_that_field": [
        ("reload: others' edits are overwritten", " if getattr(self, name) != getattr(new, name)}", "}"),
    ],
    "test_items_with_different_ids_are_never_the_same_item": [
        ("reload: different ids match", "(by_key[key], by_key[None]) if key else (every,)", "(every,)"),
    ],
    "test_what_landed_on_the_default_branch_is_delivered_as_its_task": [
        ("upgrade: what format 1 landed is not looked for", "if store.has_migrated:", "if False:"),
        ("upgrade: a job's commits of format 1 count as a person's", "if old_landings:", "if False:"),
    ],
    "test_each_change_has_its_state": [
        ("upgrade: rejected code counts as landed", "reach.rejected_on_branch = len(made)", "pass"),
    ],
}
