import hashlib
import json
import os

import pytest
from support import belongings, files_of, gated, script, wait_for


@pytest.fixture
def work(project):
    project.publish(gated("grep -qv bad a.txt"))
    project.git("switch", "-qc", "fix")
    return project.write({"a.txt": "two\n"})


def trailers(project):
    lines = project.git("log", "-1", "--format=%(trailers:only,unfold)").splitlines()
    return [tuple(line.split(": ", 1)) for line in lines if line]


def test_one_commit_of_the_verified_tree_bound_to_its_receipt(work):
    verified, base = work.passes("verify"), work.git("rev-parse", "HEAD")
    answer = work.passes("done", "-m", "Fix")
    assert answer.ran == []
    assert work.git("log", "-1", "--format=%H %T %P") == f"{answer['commit']} {verified['tree']} {base}"
    assert work.git("status", "--porcelain") == ""
    found = dict(trailers(work))
    assert list(found) == [
        "Lot-Id",
        "Lot-Run",
        "Lot-Requirements",
        "Lot-Contract",
        "Lot-Evidence",
        "Lot-Change",
        "Lot-Key",
    ]
    note = work.run("git", "notes", "--ref=lot", "show").stdout
    assert hashlib.sha256(note.encode()).hexdigest() == found["Lot-Evidence"]
    receipt = json.loads(note)
    assert receipt["_type"] == "https://in-toto.io/Statement/v1"
    assert receipt["subject"][0]["digest"] == {"gitTree": verified["tree"]}
    assert receipt["predicate"]["result"] == "PASSED"


def test_it_is_safe_to_repeat(work):
    commit = work.passes("done", "-m", "Fix")["commit"]
    for flags in ((), ("--squash",), ("--amend",)):
        assert work.passes("done", "-m", "Fix", *flags)["commit"] == commit


def test_a_failure_changes_nothing(work):
    before = belongings(work.write({"a.txt": "bad\n"}))
    assert work.stops("exit-status", "done", "-m", "x")["commit"] is None
    assert belongings(work) == before


def test_nothing_to_commit_and_no_message(work):
    assert work.stops("usage", "done").exit_code == 2
    work.write({"a.txt": "one\n"}).stops("nothing-to-commit", "done", "-m", "x")
    work.stops("nothing-to-commit", "done", "--amend")


def test_lots_stack_and_a_broken_seal_is_ordinary_work(work):
    first = work.passes("done", "-m", "One")["commit"]
    assert work.write({"b": ""}).passes("done", "-m", "Two")["base"] == first
    work.write({"c": ""}).git("add", "c")
    work.git("commit", "-q", "--amend", "--no-edit")
    answer = work.passes("verify")
    assert (answer["base"], answer["changed"]) == (first, 2)
    assert "--squash" in answer["notes"][0]


def test_squash_keeps_the_old_tip(work):
    base, old = work.git("rev-parse", "HEAD"), work.commit(message="Draft")
    work.write({"b": ""}).stops("prior-commit", "done", "-m", "x")
    work.passes("done", "--squash")
    assert work.git("log", "-1", "--format=%P %s") == f"{base} Draft"
    assert work.git("for-each-ref", "--contains", old, "refs/lots/")


def test_amend_keeps_author_and_message_and_takes_a_new_key(work):
    work.passes("done", "-m", "Fix", "-m", "Because.", env=os.environ | {"GIT_AUTHOR_NAME": "First Author"})
    key = dict(trailers(work))["Lot-Key"]
    work.write({"b": ""}).passes("done", "--amend")
    assert work.git("log", "--format=%an %s", "main..") == "First Author Fix"
    assert work.git("log", "-1", "--format=%b").startswith("Because.\n\nLot-Id: fix\n")
    assert [value != key for name, value in trailers(work) if name == "Lot-Key"] == [True]


def test_staged_unstaged_and_intended_changes_together(work):
    work.write({"a.txt": "only staged\n", "empty": "", "gone": "x", "intended": "y"})
    work.git("add", "a.txt")
    work.git("add", "-N", "intended", "empty", "gone")
    files = files_of(work.write({"a.txt": "final\n", "gone": None}))
    work.passes("done", "-m", "x")
    assert (work.git("status", "--porcelain"), files_of(work)) == ("", files)
    assert work.git("show", "HEAD:a.txt", "HEAD:intended", "HEAD:empty") == "final\ny"
    kept = work.git("for-each-ref", "--format=%(refname)", "refs/lots/kept/")
    assert work.git("show", f"{kept}:a.txt") == "only staged"


@pytest.mark.slow
@pytest.mark.parametrize(
    "meanwhile", ["echo three > a.txt", "git commit -qm x --allow-empty", "git switch -qc other"]
)
def test_a_change_while_the_gate_runs_is_drift(project, tmp_path, meanwhile):
    project.publish(gated(f"cd {tmp_path}; touch began; until test -e go; do sleep 0.02; done"))
    running = project.write({"a.txt": "two\n"}).spawn("done", "-m", "Fix", "--json")
    wait_for((tmp_path / "began").exists)
    project.run("sh", "-c", meanwhile)
    before = belongings(project)
    (tmp_path / "go").touch()
    assert json.loads(running.communicate()[0])["problems"][0]["code"] == "drift"
    assert belongings(project) == before


def test_no_hook_runs(work, home):
    hooks = [
        "pre-commit",
        "commit-msg",
        "post-commit",
        "reference-transaction",
        "post-index-change",
        "post-checkout",
    ]
    work.write({f".git/hooks/{name}": script(f"touch {home}/hooked; exit 1") for name in hooks})
    work.passes("done", "-m", "x")
    assert not (home / "hooked").exists()


def test_identity_from_a_conditional_include_and_the_environment(work, home):
    (home / "job").write_text("[user]\nemail = job@example.invalid\n")
    work.git("config", "--global", f"includeIf.gitdir:{work.root}/.path", str(home / "job"))
    work.passes("done", "-m", "x", env=os.environ | {"GIT_AUTHOR_EMAIL": "env@example.invalid"})
    assert work.git("log", "-1", "--format=%ae %ce") == "env@example.invalid job@example.invalid"


def test_no_identity(work):
    work.git("config", "--global", "--remove-section", "user")
    work.git("config", "user.useConfigOnly", "true")
    work.stops("no-identity", "done", "-m", "x")


@pytest.mark.needs("ssh-keygen")
def test_signing_is_honoured_and_a_failing_signer_loses_nothing(work, home):
    for key, value in {
        "commit.gpgSign": "true",
        "gpg.format": "ssh",
        "user.signingKey": home / "key",
    }.items():
        work.git("config", key, str(value))
    before = belongings(work)
    work.stops("signing-failed", "done", "-m", "x")
    assert belongings(work) == before
    work.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / "key")
    work.passes("done", "-m", "x")
    (home / "signers").write_text(f"test@example.invalid {(home / 'key.pub').read_text()}")
    work.git("-c", f"gpg.ssh.allowedSignersFile={home}/signers", "verify-commit", "HEAD")


def test_a_message_stays_text(work):
    message = "\ufeff[red]Fix[/] \x1b[2J $(id)\r\n\r\nLot-Change: forged\r\n---\r\n\r\n"
    message += "Signed-off-by: Test <t@example.invalid>\r\n"
    printed = work.run("git", "lot", "done", "-F", "-", input=message).stdout
    assert "[red]Fix[/]  $(id)" in printed
    found = trailers(work)
    assert found[0][0] == "Signed-off-by"
    assert [len(value) for name, value in found if name == "Lot-Change"] == [64]
    assert "> Lot-Change: forged\n---\n" in work.git("log", "-1", "--format=%B")
    work.passes("land")


def test_gate_output_reaches_no_commit_json_or_terminal_raw(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    project.publish(
        gated(r"printf '\033]0;title\007[/bold] \033[31m%s\n' $TOKEN; test -e b", gate='env = ["TOKEN"]')
    )
    assert "    [/bold] hunter2\n" in project.run("git", "lot", "verify", check=False).stdout
    answer = project.write({"b": ""}).passes("done", "-m", "x")
    assert "hunter2" not in json.dumps(answer) + project.git("log", "--notes=lot")


def test_another_git_process_holding_the_index_is_respected(work):
    work.write({".git/index.lock": ""})
    assert "index.lock" in work.stops("git-failed", "done", "-m", "x")["problems"][0]["message"]
    assert (work / ".git/index.lock").exists()
    work.write({".git/index.lock": None}).passes("done", "-m", "x")
