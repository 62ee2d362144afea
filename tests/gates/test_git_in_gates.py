"""What a gate finds when it asks git about its checkout."""

import pytest
from support import gated

SPACE = "trailing space \n"


def log(project):
    return project.run("git", "lot", "show", "--log", "check").stdout


def test_the_target_is_at_the_base_under_its_usual_names(project, sandbox):
    base = project.publish(gated("git fetch -q origin main; git rev-parse main origin/main origin/HEAD"))
    project.commit({"a.txt": "committed on main itself\n"})
    project.passes("verify")
    assert log(project).split() == [base] * 3


def test_a_target_with_another_name_and_remote(project):
    project.git("remote", "rename", "origin", "upstream")
    body = "git rev-parse trunk upstream/trunk origin/HEAD upstream/old; ! git rev-parse -q --verify main"
    old = project.commit()
    base = project.commit(gated(body, contract='target = "trunk"'))
    project.git("push", "-q", "upstream", "HEAD:trunk", f"{old}:refs/heads/old")
    project.git("branch", "-m", "work")
    project.passes("verify")
    assert log(project).split() == [base, base, base, old]


def test_a_check_of_the_staged_change_sees_it(project, sandbox):
    project.publish(gated('test -n "$(git diff --staged --name-only)" && git diff --cached --check'))
    project.write({"new": "fine\n"}).passes("verify")
    project.write({"new": SPACE}).stops("exit-status", "verify")


@pytest.mark.slow
@pytest.mark.parametrize("bad", ["staged", "range"])
def test_one_gate_may_check_both(project, bad):
    project.publish(
        gated("git diff-index --check --cached HEAD -- staged && git diff --check main... -- range")
    )
    project.write({"staged": "fine\n", "range": "fine\n"}).passes("verify")
    project.write({bad: SPACE}).stops("exit-status", "verify")
    assert f"{bad}:1: trailing whitespace" in log(project)


def test_a_check_that_the_gate_changed_nothing_passes(project):
    body = """
        set -e
        git diff-index --quiet HEAD; git diff --exit-code HEAD; test -z "$(git status --porcelain)"
        (cd "$TMPDIR"; git init -q own; git -C own diff --cached)
        git add -A; git diff --cached --exit-code
    """
    project.publish(gated(body))
    project.write({"a.txt": "two\n"}).passes("verify")
    project.write({"a.txt": "one\n", "new": ""}).passes("verify")


def test_what_inputs_leave_out_is_no_part_of_the_change(project):
    project.publish(gated("git diff --name-status origin/main...HEAD", gate='inputs = ["*.sh", "*.txt"]'))
    project.write({"a.txt": "two\n", "unseen": ""}).passes("verify")
    assert log(project) == "M\ta.txt\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "body, is_reused",
    [
        ("git diff --check origin/main...HEAD", False),
        ("cat a.txt", True),
        ("git ls-files && git grep two", True),
        ("git grep two HEAD", False),
        ("git ls-files && python -c 'import pygit2; pygit2.Repository(\".\").head.peel().tree'", False),
        ("env -i PATH=$PATH git diff --check origin/main...HEAD", False),
    ],
)
def test_a_run_that_asked_about_history_is_reused_only_on_its_base(project, body, is_reused):
    project.publish(gated(body))
    project.write({"a.txt": "two\n"}).passes("verify")
    assert project.passes("verify").ran == []
    project.publish({})
    (result,) = project.passes("verify")["gates"]
    assert (result["cached"], result["why"]) == ((True, "") if is_reused else (False, "the base changed"))


@pytest.mark.needs("chattr")
def test_without_access_times_every_run_is_tied_to_its_base(project, tmp_path):
    (tmp_path / "cache").mkdir(exist_ok=True)
    project.run("chattr", "+A", tmp_path / "cache")
    project.publish(gated("cat a.txt"))
    project.write({"a.txt": "two\n"}).passes("verify")
    project.publish({})
    assert project.passes("verify")["gates"][0]["why"] == "the base changed"


def test_the_target_that_a_command_names_is_at_the_base(project):
    project.publish(gated('test "$(git diff --name-only origin/release...HEAD)" = mine'))
    project.git("push", "-q", "origin", "HEAD:release")
    project.write({"mine": ""}).passes("done", "-m", "Work", "--to", "release")
    other = project.clone("other", "--branch", "release")
    other.commit({"theirs": ""})
    other.git("push", "-q", "origin", "HEAD:release")
    assert project.passes("land", "--to", "release").ran == [("check", "landing")]
