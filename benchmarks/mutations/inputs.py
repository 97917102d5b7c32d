"""Mutations of the rules for reading what comes from outside: secrets in it, gh's answers and reports of tests."""

BY_TEST = {
    "test_a_line_with_no_end_is_not_held_for_ever_and_may_be_cut_anywhere_in_a_secret": [
        ("inputs: a cut forgets what came before it", " + whole[end - margin : end]", ""),
    ],
    "test_a_long_value_is_masked_to_its_end": [
        ("inputs: the middle of a long secret stays", "range(0, len(line) - PIECE, PIECE)", "()"),
    ],
    "test_a_private_key_is_masked_though_each_line_of_a_log_has_a_lead": [
        ("inputs: a log is masked with its leads", 'plain(LEAD.sub("", log))', 'LEAD.sub("", plain(log))'),
    ],
    "test_an_answer_of_another_shape_is_an_error_of_gh": [
        ("inputs: gh's JSON may be of any kind", "if type(self._value) is not kind:", "if False:"),
    ],
    "test_a_namespace_changes_nothing_and_a_status_can_say_that_a_test_was_not_run": [
        ("inputs: a disabled test has passed", ' or case.get("status") in NOT_RUN', ""),
    ],
    "test_an_empty_bullet_is_passed_over": [
        ("inputs: an empty bullet is an item", "if not (label.text or label.markers or label.errors):", "if False:"),
    ],
}
