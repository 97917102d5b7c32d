"""Mutations of the rules for derived plans."""

BY_TEST = {
    "test_every_fault_is_told_with_its_line": [
        ("derived plans: a task of the source may be lost", "self._unaccounted() & self._original.literal", "()"),
        ("derived plans: a tick may be invented", "yield from self._invented_ticks()", "pass"),
        ("derived plans: a tick may be lost", "yield from self._lost_ticks()", "pass"),
        (
            "derived plans: lines may lie outside the source",
            "if not 1 <= first <= last <= count:",
            "if not 1 <= first <= last:",
        ),
        (
            "derived plans: lines are left out with no reason",
            "if not any(map(str.isalpha, entry.reason)):",
            "if False:",
        ),
    ],
    "test_one_lost_edge_is_one_fault": [
        ("derived plans: stated order may be lost", "self._unordered(self._original.with_literal_order)", "()"),
    ],
    "test_planning_again_keeps_ids_and_passes_no_completion_on": [
        ("derived plans: a finished task may gain work", "yield from self._passed_on()", "pass"),
        ("derived plans: an id may be lost", "faults += lost_ids(commission.earlier, original, plan)", "pass"),
    ],
    "test_a_box_is_ticked_once_all_that_cover_it_are_completed": [
        (
            "derived plans: one of a box's tasks will do",
            "for line in lines)) == {True}",
            "for line in lines)) >= {True}",
        ),
        ("derived plans: what was left out is ticked", "on_line[line].add(False)", "pass"),
    ],
    "test_a_changed_source_is_not_ticked_even_after_a_reload": [
        ("derived plans: a changed source is ticked", 'if original.version != said["version"]:', "if False:"),
        (
            "derived plans: a reload accepts a changed source",
            'was["version"] if is_stale else now.version',
            "now.version",
        ),
    ],
    "test_a_source_outside_the_repository_is_read_only_with_its_version": [
        (
            "derived plans: any file may be the source",
            'if file.repository not in ("", repository) and not version:',
            "if False:",
        ),
    ],
    "test_only_an_earlier_plan_of_the_same_source_is_overwritten": [
        ("derived plans: any file is overwritten", "if os.path.lexists(self.output) and not", "if False and not"),
    ],
}
