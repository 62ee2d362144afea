"""`run` gives a gate its own world and the user's terminal, and is never a verdict."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest
from support import PYTEST_PROJECT, drained, gated, processes_with, script, wait_for

TAKE_TERMINAL = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"


def run(project, *args, **options):
    return project.run("git", "lot", "run", *args, check=False, **options)


def test_it_runs_on_the_snapshot_with_our_streams_and_status(local, sandbox, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "secret")
    body = 'cat a.txt -; printf "[%s]" "$SHOP_KEY" "$@"; echo lost >a.txt; sleep 0.1; exit 7'
    local.commit(gated(body, gate="timeout = 0.01\noutput_limit = 1"))
    done = run(local.write({"a.txt": "two\n"}), "--", "-h", "a b", "--", "$x", input="typed\n")
    assert (done.returncode, done.stdout) == (7, "two\ntyped\n[][-h][a b][--][$x]")
    assert "thrown away: the changes to 'a.txt'" in done.stderr
    assert (local / "a.txt").read_text() == "two\n"


def test_it_is_no_verdict(local):
    local.commit(gated("echo said"))
    answer = local.passes("run")
    assert (answer["exit_code"], "said" in answer.stderr) == (0, True)
    assert local.lot("status")["last_verdict"] is None
    assert ("check", "candidate") in local.passes("verify").ran


def test_a_shell_takes_the_place_of_the_command(local, sandbox, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/sh")
    local.commit(gated("false") | {".gitignore": "ignored\n"})
    done = run(local.write({"ignored": "", "new": ""}), "--shell", input="ls; echo $CI; exit 5")
    assert (done.returncode, done.stdout.split()) == (5, ["a.txt", "check.sh", "new", "true"])


def test_a_shell_opens_once_and_after_the_build(local, sandbox, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/sh")
    files = {"build.sh": script("echo built >out"), ".gitignore": "out\n"}
    local.commit(gated(gate='build = "./build.sh"') | files)
    done = run(local.write({"new": ""}), "--shell", "--", "-c", "git diff --cached --quiet; cat out")
    assert done.stdout == "built\n", done.stderr


@pytest.mark.needs("cargo")
@pytest.mark.slow
def test_cargo_builds_in_no_shared_directory(local, tmp_path, monkeypatch):
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    (tmp_path / "cargo").mkdir()
    (tmp_path / "cargo/config.toml").write_text(f'build.target-dir = "{tmp_path}/shared"')
    manifest = '[package]\nname = "calc"\nversion = "0.1.0"\n'
    local.commit({"Cargo.toml": manifest, "src/lib.rs": "#[test]\nfn adds() {}\n"})
    assert "1 passed" in run(local, "--", "--lib", "adds").stdout
    assert not (tmp_path / "shared").exists()


def test_what_it_refuses(local):
    local.commit(gated(contract='[gates.other]\nrun = "sh -c true"\n[gates.made]\nrun = "make"'))
    assert "check" in local.stops("usage", "run")["problems"][0]["hint"]
    local.stops("usage", "run", "nothing")
    local.stops("usage", "run", "check", "stray")
    assert "--shell" in local.stops("usage", "run", "made", "--", "-v")["problems"][0]["hint"]
    local.stops("command-denied", "run", "other", "--shell")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["run", "doctor"])
def test_it_needs_the_lots_approval(project, command):
    project.publish(gated('touch "$HOME/ran"', contract="[lots.parser]\napproval = true"))
    project.passes("approve", "parser")
    project.passes("start", "parser")
    project.passes("approve", "parser", "--revoke")
    project.stops("approval-stale", command)
    assert not os.path.exists(os.path.expanduser("~/ran"))


@pytest.mark.slow
@pytest.mark.needs("npm")
@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("make test", {"Makefile": "test:\n\tpython3 -m pytest\n"}),
        ("python3 -m pytest", {}),
        ("./t.sh", {"t.sh": script('python3 -m pytest "$@"')}),
        ("./t.sh", {"t.sh": script("python3 -m pytest")}),
        ("npm test", {"package.json": json.dumps({"scripts": {"test": "python3 -m pytest"}})}),
        ("npm test", {"package.json": json.dumps({"scripts": {"test": "python3 -m pytest && true"}})}),
    ],
    ids=["make", "direct", "script that hands on", "script that does not", "npm", "npm with a later command"],
)
def test_arguments_reach_the_runner(local, command, files):
    local.commit(PYTEST_PROJECT | files | {".lot/contract.toml": f'gates.test.run = "{command}"'})
    done = run(local, "test", "--", "-k", "zero and not add")
    assert "1 passed, 1 deselected" in done.stdout, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("environment", "args"), [("open", ["tests/test_calc.py::test_zero"]), ("closed", ["-k", "zero"])]
)
def test_arguments_pass_through_tox(local, environment, args):
    command = f"commands = {sys.executable} -m pytest"
    sections = f"[testenv:open]\n{command} {{posargs:tests}}\n[testenv:closed]\n{command}\n"
    config = f"[testenv]\nskip_install = true\nallowlist_externals = *\n{sections}"
    contract = f'gates.test.run = "tox -e {environment}"'
    local.commit(PYTEST_PROJECT | {"tox.ini": config, ".lot/contract.toml": contract})
    done = run(local, "--", *args)
    assert " 1 passed" in done.stdout, done.stdout + done.stderr


def test_ctrl_c_is_the_commands_to_handle(local, sandbox, tmp_path):
    body = f"""
        trap 'read -r word; echo "got $word"; echo >a.txt; exit 9' INT
        touch {tmp_path}/ready
        while :; do sleep 0.1; done
    """
    local.commit(gated(body))
    ours, theirs = pty.openpty()
    running = subprocess.Popen(
        [sys.executable, "-c", TAKE_TERMINAL, "git-lot", "run"], cwd=local.root, stdin=theirs
    )
    os.close(theirs)
    wait_for((tmp_path / "ready").exists)
    os.write(ours, b"\x03more\n")
    assert "got more" in drained(ours)
    assert running.wait() == 9


def test_when_we_are_ended_it_may_clean_up(local, sandbox, tmp_path):
    nap = f"sleep 600.{os.getpid()}"
    local.commit(gated(f"trap 'touch {tmp_path}/cleaned' TERM; {nap} & touch {tmp_path}/ready; wait"))
    running = local.spawn("run")
    wait_for((tmp_path / "ready").exists)
    running.terminate()
    running.communicate()
    assert (running.returncode, (tmp_path / "cleaned").exists()) == (-signal.SIGTERM, True)
    assert not processes_with(nap)
