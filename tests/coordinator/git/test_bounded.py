import tracemalloc

from coordinator.checkouts.screen import Screen
from coordinator.git import bounded, trees


def test_a_huge_file_hides_no_other_and_the_whole_has_a_limit(project, repository):
    project.commit({"a": "line\n" * 1000, "b": "x" * 5000, "c": "small\n"})
    command = "diff-tree", "-p", "HEAD^", "HEAD"
    text, is_cut = bounded.patch(repository, *command, most=2000, most_of_file=500)
    assert (is_cut, text.count(bounded.FILE_IS_CUT), text.endswith("+small\n")) == (True, 2, True)
    text, is_cut = bounded.patch(repository, *command, most=300, most_of_file=500)
    assert (is_cut, len(text) < 400, text.endswith(f"{bounded.PATCH_IS_CUT}\n")) == (True, True, True)
    whole = bounded.patch(repository, *command, most=20_000, most_of_file=20_000)
    assert whole == (repository.git(*command, whole=True), False)


def test_the_screen_holds_little_of_a_huge_diff(project, repository):
    project.commit({"data": "test " * 1_500_000 + "\n" + "<" * 7 + "\n"})
    changes = trees.diff(repository, "HEAD^", "HEAD")
    tracemalloc.start()
    marked = Screen(repository, None, ()).inspect("HEAD^", "HEAD", changes).marked
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (marked, peak < 2_000_000) == (["data"], True)
