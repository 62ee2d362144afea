import os
import shutil
import signal
import uuid
from pathlib import Path

import pytest
from support import belongings, gated, processes_with, script, wait_for


def log(project, gate="check"):
    return project.run("git", "lot", "show", "--log", gate).stdout


def checkout():
    (tree,) = Path(os.environ["GIT_LOT_CACHE_DIR"]).glob("repositories/*/checkouts/*/tree")
    return tree


@pytest.fixture
def nap():
    """A `sleep` that no other test has."""
    return f"sleep 300.{uuid.uuid4().int % 10**9}"


def test_the_gate_sees_exactly_the_tree(project, sandbox):
    project.publish(
        gated("find . -name .git -prune -o -print | sort; cat a.txt")
        | {".gitignore": "secret\n", "d/e/f": ""}
    )
    project.passes("verify")
    project.write({"secret": "", "new": "", "d/e/f": None, "a.txt": "two\n"})
    before = belongings(project)
    project.passes("verify")
    expected = ". ./.gitignore ./.lot ./.lot/contract.toml ./a.txt ./check.sh ./new two"
    assert log(project).split() == expected.split()
    assert belongings(project) == before


def test_files_and_directories_change_places(project, sandbox):
    project.publish(gated("find p -type f -o -type l; cat p/q/r p 2>/dev/null; true") | {"p/q/r": "deep\n"})
    project.passes("verify")
    shutil.rmtree(project / "p")
    project.write({"p": "flat\n"}).passes("verify")
    assert log(project) == "p\nflat\n"
    (project / "p").unlink()
    (project / "p").symlink_to("a.txt")
    project.passes("verify")
    assert log(project) == "p\none\n"
    (project / "p").unlink()
    project.write({"p/q/r": "again\n"}).passes("verify")
    assert log(project) == "p/q/r\nagain\n"


def test_nothing_is_left_from_an_earlier_run(project, sandbox):
    body = """
        for left in junk d/junk d/.git d/pipe; do test ! -e $left || exit 1; done
        test -z "$(git config junk.key)" || exit 1
        mkdir junk d/.git; touch junk/x d/junk; mkfifo d/pipe; chmod 500 junk; git config junk.key 1
    """
    project.publish(gated(body) | {"d/x": ""})
    project.passes("verify")
    assert project.passes("verify", "--no-cache").ran == [("check", "candidate")]


@pytest.mark.slow
@pytest.mark.parametrize(
    "harm",
    [
        "echo two > a.txt",
        "cp -p a.txt .old; echo two > a.txt; touch -r .old a.txt",
        "rm a.txt",
        "chmod +x a.txt",
        "rm a.txt; mkdir a.txt",
        "rm -r d; ln -s /tmp d",
        "rm -r d",
    ],
)
def test_a_gate_that_changes_the_tree_fails_and_leaves_no_trace(project, harm):
    project.publish(
        gated(f'test "$(cat a.txt d/e/x)" = one && test ! -x a.txt || exit 9\ntest ! -e go || {{ {harm}; }}')
        | {"d/e/x": ""}
    )
    answer = project.write({"go": ""}).stops("gate-changed-tree", "verify")
    assert answer.codes == {"gate-changed-tree"}
    project.write({"go": None}).passes("verify")


def test_touching_a_file_is_no_change(project):
    project.publish(gated("touch a.txt; cp a.txt b; mv b a.txt; ln a.txt link"))
    project.passes("verify")


@pytest.mark.slow
@pytest.mark.parametrize(
    "harm", ["echo one > a.txt", "touch stray", "rm gone", "rm -r ../records/git", "rm -r ../tree"]
)
def test_a_damaged_checkout_changes_no_verdict(project, harm):
    project.publish(
        gated("grep -q one a.txt || test -e stray || test ! -e gone") | {"a.txt": "two\n", "gone": ""}
    )
    project.stops("exit-status", "verify")
    project.run("sh", "-c", harm, cwd=checkout())
    assert project.lot("verify").codes == {"exit-status"}


def test_the_environment_is_minimal_and_input_is_closed(project, sandbox, monkeypatch):
    project.publish(gated("env; cat", gate='env = ["WANTED"]'))
    monkeypatch.setenv("SECRET_TOKEN", "hunter2")
    monkeypatch.setenv("WANTED", "yes")
    project.passes("verify", input="typed")
    assert "WANTED=yes" in log(project)
    assert "hunter2" not in log(project)
    assert "typed" not in log(project)


@pytest.mark.slow
def test_a_time_limit_ends_the_whole_tree(project, sandbox, nap):
    project.publish(
        gated(f"setsid {nap} & (env -i setsid {nap} &) ; trap '' TERM; {nap}", gate="timeout = 1")
    )
    assert project.stops("timeout", "verify").exit_code == 1
    assert not processes_with(nap)


def test_survivors_end_with_a_gate_that_passed(project, sandbox, nap):
    project.publish(gated(f"{nap} & setsid {nap} &"))
    project.passes("verify")
    assert not processes_with(nap)


def test_the_output_limit(project, sandbox):
    project.publish(gated("yes", gate="output_limit = 100_000"))
    project.stops("output-limit", "verify")
    assert len(log(project)) == 100_000


@pytest.mark.slow
@pytest.mark.needs("ssh-keygen")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_during_a_slow_gate_loses_nothing(project, sandbox, nap, number, tmp_path):
    project.publish(
        gated(f"test -e {tmp_path}/began && exit; setsid {nap} & touch {tmp_path}/began; {nap}") | {"b": ""}
    )
    project.write({"a.txt": "staged", "added": "x", "intended": "y"})
    project.git("add", "a.txt", "added")
    project.git("add", "-N", "intended")
    project.write({"a.txt": "unstaged", "b": None})
    before = belongings(project)
    running = project.spawn("verify")
    wait_for((tmp_path / "began").exists)
    running.send_signal(number)
    _, errors = running.communicate()
    assert running.returncode == -number
    assert "Traceback" not in errors
    wait_for(lambda: not processes_with(nap), 0 if number != signal.SIGKILL else 10)
    assert belongings(project) == before
    project.passes("verify")


def test_gates_run_side_by_side_unless_ordered(project, tmp_path):
    contract = """
        gates.a = { run = "./meet.sh a b", timeout = 20 }
        gates.b = { run = "./meet.sh b a", timeout = 20 }
        gates.later = { run = "./meet.sh later", after = ["a", "b"] }
        gates.alone = { run = "./meet.sh alone", exclusive = true }
    """
    meet = f"""
        cd {tmp_path}; echo "+$1" >> order; touch $1
        until test -e "${{2:-$1}}"; do sleep 0.02; done; sleep 0.1; echo "-$1" >> order
    """
    project.publish({".lot/contract.toml": contract, "meet.sh": script(meet)})
    project.passes("verify")
    order = (tmp_path / "order").read_text().split()
    assert order[order.index("+alone") + 1] == "-alone"
    assert order.index("+alone") == 2 * sum(step.startswith("-") for step in order[: order.index("+alone")])
    assert order.index("+later") > max(order.index("-a"), order.index("-b"))


def test_a_gate_after_a_failed_one_does_not_run(project):
    project.publish(
        {".lot/contract.toml": 'gates.a.run = "false"\ngates.b = { run = "true", after = ["a"] }'}
    )
    gates = project.stops("exit-status", "verify")["gates"]
    assert [gate["outcome"] for gate in gates] == ["fail", "not-run"]


def test_the_checkout_is_a_repository_with_history_tags_and_export_ignored_files(project, sandbox):
    body = "git describe --tags; git log --format=%s; git status --porcelain; cat hidden; git show HEAD:a.txt"
    project.publish(gated(body) | {"hidden": "here\n", ".gitattributes": "hidden export-ignore\n"})
    project.git("tag", "-a", "v1", "-m", "v1")
    project.write({"a.txt": "two\n"}).passes("verify")
    described, *rest = log(project).splitlines()
    assert described.startswith("v1-1-g")
    assert rest[1:] == ["Change", "here", "two"]


@pytest.mark.needs("bubblewrap")
def test_the_sandbox_hides_the_real_repository(project):
    project.git("config", "lot.sandbox", "bubblewrap")
    body = f"pwd; test ! -e {project / '.git/lot'} && touch {project / 'made'} && git tag made && rm -rf .git"
    project.publish(gated(body))
    before = belongings(project)
    project.passes("verify")
    assert log(project) == f"{project.root}\n"
    assert belongings(project) == before


def test_called_from_a_hook_in_a_linked_worktree(project, sandbox, tmp_path):
    body = "mkdir own; cd own; git init -q; touch x; git add x; git commit -qm x; git config core.bare true"
    project.publish(gated(body))
    project.git("worktree", "add", "-q", str(tmp_path / "linked"))
    project.write({".git/hooks/pre-commit": script("exec git lot verify")})
    config = project.git("config", "--local", "--list")
    (tmp_path / "linked/a.txt").write_text("two")
    project.git("commit", "-qam", "Through the hook", cwd=tmp_path / "linked")
    assert project.git("log", "--format=%s", "linked") == "Through the hook\nChange"
    assert project.git("diff", "--name-only", "main", "linked") == "a.txt"
    assert project.git("config", "--local", "--list") == config


@pytest.mark.needs("git-lfs")
def test_lfs_content_is_there(project, sandbox):
    project.git("lfs", "install", "--local")
    project.publish(
        gated("cat *.bin; git status --porcelain")
        | {".gitattributes": "*.bin filter=lfs\n", "a.bin": "old\n"}
    )
    project.write({"b.bin": "new\n"}).passes("verify")
    assert log(project) == "old\nnew\n"


@pytest.mark.needs("git-lfs")
@pytest.mark.slow
def test_lfs_content_is_put_back_and_checked(project):
    project.git("lfs", "install", "--local")
    files = {".gitattributes": "*.bin filter=lfs\n", "a.bin": "content\n"}
    project.publish(
        gated("grep -q content a.bin && touch a.bin && { test ! -e go || echo > a.bin; }") | files
    )
    project.write({"go": ""}).stops("gate-changed-tree", "verify")
    project.write({"go": None}).passes("verify")
    (stored,) = (project / ".git/lfs/objects").glob("*/*/*")
    stored.chmod(0o644)
    stored.write_text("CONTENT\n")
    shutil.rmtree(checkout())
    project.stops("lfs-missing", "verify", "--no-cache")


@pytest.mark.needs("git-lfs")
def test_lfs_content_that_this_clone_lacks_is_fetched_or_named(project):
    project.git("lfs", "install", "--skip-repo")
    project.git("lfs", "install", "--local")
    project.publish(
        gated("grep -q content a.bin") | {".gitattributes": "*.bin filter=lfs\n", "a.bin": "content\n"}
    )
    without = ("-c", "filter.lfs.process=git-lfs filter-process --skip")
    project.clone("one", *without).passes("verify")
    shutil.rmtree(project.remote / "lfs")
    project.clone("two", *without).stops("lfs-missing", "verify")
