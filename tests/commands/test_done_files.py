"""`done` says what it swept in, and takes neither a secret nor another's work."""

import pytest
from support import gated, script

pytestmark = pytest.mark.needs("ssh-keygen")

OTHER = "Other <other@example.invalid>"


@pytest.fixture
def work(project):
    project.publish(gated() | {"notes.txt": "x"})
    project.git("switch", "-q", "-c", "work")
    return project


def commit_as(project, person, files):
    project.write(files).git("add", "-A")
    project.git("commit", "-q", "-m", "Theirs", "--author", person)
    return project.git("rev-parse", "HEAD")


def test_it_names_added_and_deleted_files_and_the_hooks_it_did_not_run(work):
    work.write({".git/hooks/pre-commit": script("exit 1"), ".git/hooks/commit-msg": "not executable"})
    work.write({"notes.txt": None, "scratch.sql": "", "a.txt": "two"})
    done = work.run("git", "lot", "done", "-m", "Work")
    assert "added: scratch.sql\n  deleted: notes.txt\n" in done.stdout
    assert "hooks were not run: pre-commit;" in done.stderr


def test_a_secret_waits_for_git_add_and_no_ref_keeps_it(work):
    work.run("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", "deploy key")
    work.write({".env": "TOKEN=1\n"})
    problems = work.stops("secret-file", "done", "-m", "Work")["problems"]
    assert [problem["path"] for problem in problems] == [".env", "deploy key"]
    work.stops("secret-file", "verify")
    assert work.git("for-each-ref", "refs/lots") == ""
    work.run("sh", "-c", problems[1]["hint"].partition("committed: ")[2])
    assert work.write({".gitignore": ".env\n"}).passes("done", "-m", "Work")["added"] == [
        ".gitignore",
        "deploy key",
        "deploy key.pub",
    ]


def test_a_squash_keeps_every_author(work):
    commit_as(work, OTHER, {"b": "1"})
    commit_as(work, "Third <third@example.invalid>", {"b": "2"})
    work.write({"b": "3"}).passes("done", "--squash", "-m", "Work")
    author, *others = work.git("log", "-1", "--format=%an%n%(trailers:key=Co-authored-by,valueonly)").split(
        "\n"
    )
    assert (author, others) == ("Other", ["Third <third@example.invalid>", "Test <test@example.invalid>"])
    work.passes("land")
    work.remote.passes("audit", "main~..main")


def test_a_squash_takes_no_commit_of_another_remote_branch(work):
    theirs = work.commit({"theirs": ""})
    work.git("push", "-q", "origin", "HEAD:develop")
    work.write({"mine": ""})
    work.stops("prior-commit", "done", "--squash", "-m", "Mine", "--to", "main")
    assert (
        "--to develop" in work.stops("prior-commit", "done", "--squash", "-m", "Mine")["problems"][0]["hint"]
    )
    assert work.passes("done", "--squash", "-m", "Mine", "--to", "develop")["base"] == theirs


def test_its_own_pushed_branch_is_folded_unless_others_have_pushed_to_it(work):
    work.commit({"mine": ""})
    work.git("push", "-q", "origin", "work")
    work.passes("done", "--squash")
    commit_as(work, OTHER, {"theirs": ""})
    work.git("push", "-q", "-f", "origin", "work")
    work.stops("prior-commit", "done", "--squash")
    work.passes("done", "--squash", "--to", "main")
