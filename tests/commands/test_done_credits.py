"""`done -s` and `done --author`."""

import pytest
from support import gated

SIGNOFF = "Signed-off-by: Test <test@example.invalid>"
AUTHOR = "Other Author <other@example.invalid>"


@pytest.mark.needs("ssh-keygen")
def test_the_author_and_the_signoff_survive_an_amend_and_a_rebuild(project):
    project.publish(gated())
    project.git("switch", "-qc", "fix")
    project.write({"b": ""})
    for author in ("nobody", "<only@example.invalid>", ""):
        project.stops("usage", "done", "-m", "Fix", "--author", author)
    project.passes("done", "-m", "Fix")
    assert project.passes("done", "--amend", "-s", "--author", AUTHOR)["created"]
    assert not project.passes("done", "--amend", "-s", "--author", AUTHOR)["created"]
    project.write({"c": ""}).passes("done", "-sm", "More", "--author", "other auth")
    project.clone("other").publish({"theirs": ""})
    project.passes("land")
    for commit in ("main", "main~"):
        shown = project.remote.git(
            "log", "-1", "--format=%an <%ae>%n%cn%n%(trailers:only)", commit
        ).splitlines()
        assert shown[:3] == [AUTHOR, "Test", SIGNOFF]
        assert shown[3].startswith("Lot-")


def test_a_squash_for_another_author_credits_those_who_committed(project):
    project.publish(gated())
    project.commit({"b": ""})
    project.passes("done", "--squash", "-s", "--author", AUTHOR)
    shown = project.git("log", "-1", "--format=%an <%ae>%n%(trailers:only)").splitlines()
    assert shown[:3] == [AUTHOR, "Co-authored-by: Test <test@example.invalid>", SIGNOFF]
