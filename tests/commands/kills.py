"""Scenarios that are killed part-way and must converge when the same command runs again."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from support import BROKEN_CALC, CALC, CALC_TESTS, Project, files_of, gated, script, wait_for

PLAN = '[lots.one]\ntitle = "One"\n'
PYTEST_GATE = '[gates.test]\nrun = "python3 -m pytest"\n'
SUITE = {
    ".lot/contract.toml": PYTEST_GATE,
    "calc.py": CALC,
    "test_calc.py": CALC_TESTS,
    "test_slow.py": "import time\n\ndef test_slow():\n    time.sleep(0.3)\n",
}
SUITES = {
    "waive": SUITE | {"test_old.py": "def test_old():\n    assert False\n"},
    "split": SUITE | {".lot/contract.toml": f"{PYTEST_GATE}split = true\n"},
    "side_by_side": SUITE,
}
# The files that a command is meant to change.
WRITES = {"land": ("theirs", "s"), "revert": ("s", "added")}
# Stands in for git, and kills the command just before or after its Nth call of git.
COUNTING_GIT = """
    case " $* " in *" cat-file "*|*" mktree "*) exec {git} "$@";; esac
    echo >> {calls}
    if [ "$(wc -l < {calls})" -ne "$KILL_AT" ]; then exec {git} "$@"; fi
    [ "$KILL_WHEN" = after ] && {git} "$@"
    kill -"$KILL_WITH" "$(cat {pid})"
    sleep 1; exit 1
"""


class Scenario:
    """Builds the state once, and puts a copy of it in place for each kill."""

    def __init__(self, place, command):
        self.place, self.command = Path(place) / "stage", command
        self.saved = Path(place) / "saved"
        self.project = work = Project(self.place / "work")
        work.root.mkdir(parents=True)
        work.git("init", "-q")
        work.git("init", "-q", "--bare", str(self.place / "remote.git"))
        work.git("remote", "add", "origin", str(self.place / "remote.git"))
        files = gated("sleep 0.05; grep -q t a.txt", contract=f'frozen = ["ci/"]\n{PLAN}') | {"s": "1"}
        work.publish(files | SUITES.get(command, {}))
        work.write({"s": "stashed"}).git("stash", "-q")
        work.git("switch", "-qc", "fix")
        work.write({"a.txt": "staged"}).git("add", "a.txt")
        work.write({"a.txt": "two", "d/new": "new"})
        self.args = getattr(self, f"_prepare_{command}")()
        shutil.copytree(self.place, self.saved, symlinks=True)

    def _prepare_verify(self):
        return ["verify"]

    def _prepare_done(self):
        return ["done", "-m", "Fix"]

    def _prepare_land(self):
        self.project.passes("done", "-m", "Fix")
        self.project.git("clone", "-q", str(self.place / "remote.git"), str(self.place / "other"))
        Project(self.place / "other").publish({"theirs": "1", "s": "2"})
        self.project.write({"untracked": "mine"})
        return ["land"]

    def _prepare_start(self):
        return ["start", "one", "--worktree"]

    def _prepare_revise(self):
        status = self.project.write({"ci/job": ""}).passes("status")
        return ["revise", "-m", "Why", "--previous", status["binding"], "--tree", status["tree"]]

    def _prepare_waive(self):
        status = self.project.passes("status")
        return ["waive", "-m", "Why", "--previous", status["binding"], "--tree", status["tree"]]

    def _prepare_revert(self):
        self.project.commit({"added": "1"})
        reverted = self.project.publish({"s": "2", "added": "2"})
        self.project.write({"a.txt": "unfinished", "untracked": "mine"})
        return ["revert", reverted]

    def _prepare_done_staged(self):
        return ["done", "--staged", "-m", "Fix"]

    def _prepare_done_revise(self):
        self.project.write({"ci/job": ""})
        return ["done", "--revise", "Why", "-m", "Fix"]

    def _prepare_land_jobs(self):
        self.project.passes("done", "-m", "Fix")
        self.project.git("switch", "-qc", "second", "main")
        self.project.done({"a.txt": "two", "second": ""}, "Second")
        self.project.git("switch", "-q", "--detach")
        return ["land", "--jobs", "2", "fix", "second"]

    def _prepare_split(self):
        return ["verify"]

    def _prepare_side_by_side(self):
        self.project.passes("verify")
        self.project.write(
            {"calc.py": CALC + "# edited\n", "test_calc.py": CALC_TESTS.replace("== 3", "> 0")}
        )
        return ["verify"]

    def _prepare_gc(self):
        self.project.passes("verify")
        return ["gc", "--all"]

    def reset(self):
        shutil.rmtree(self.place)
        shutil.copytree(self.saved, self.place, symlinks=True)

    def _spawn(self, env=None):
        return self.project.spawn(*self.args, "--json", env=env, start_new_session=True)

    def kill_at_call(self, number, when, sign):
        """False once the command makes fewer calls than that."""
        self.reset()
        shims, calls, pid = (self.place / name for name in ("shims", "calls", "pid"))
        Project(shims).write(
            {"git": script(COUNTING_GIT.format(git=shutil.which("git"), calls=calls, pid=pid))}
        )
        env = {"PATH": f"{shims}:{os.environ['PATH']}", "KILL_AT": str(number), "KILL_WHEN": when}
        before = self._mine()
        running = self._spawn(os.environ | env | {"KILL_WITH": sign.name.removeprefix("SIG")})
        pid.write_text(str(running.pid))
        self._check(running, before)
        return len(calls.read_text()) >= number

    def kill_after(self, seconds, sign, reach):
        """`reach` is "process", "group" or "tree". False if it had ended by then."""
        self.reset()
        before, running = self._mine(), self._spawn()
        time.sleep(seconds)
        was_alive = running.poll() is None
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            victims = (
                psutil.Process(running.pid).children(recursive=True) if reach == "tree" and was_alive else []
            )
            if was_alive:
                os.killpg(running.pid, sign) if reach == "group" else running.send_signal(sign)
            for victim in victims:
                with suppress(psutil.NoSuchProcess):
                    victim.send_signal(sign)
        self._check(running, before)
        return was_alive

    def _mine(self):
        written = WRITES.get(self.command, ())
        files = {
            path: content for path, content in files_of(self.project).items() if path.name not in written
        }
        return files, self.project.git("stash", "list")

    def _gate_processes(self):
        places = (os.environ["GIT_LOT_CACHE_DIR"], str(self.place))  # A sandbox shows the workspace's path.
        return [each for each in psutil.process_iter(["cwd"]) if (each.info["cwd"] or "").startswith(places)]

    def _check(self, running, before):
        project = self.project
        output, errors = running.communicate()
        # Python itself may print one if it is interrupted before our first line.
        assert " in main\n" not in errors, errors
        assert '"internal"' not in output, output
        wait_for(lambda: not self._gate_processes(), 5)
        assert self._mine() == before
        again = project.lot(*self.args)
        is_claimed = self.command == "start" and "claimed" in json.dumps(again)
        assert again["verdict"] == "pass" or is_claimed, json.dumps(again, indent=1)
        assert self._mine() == before
        for repository in (project, project.remote):
            assert repository.run("git", "fsck", "--no-dangling").stdout == ""
        assert not list((project / ".git").glob("*.lock"))
        getattr(self, f"_converged_{self.command}")()

    def _converged_verify(self):
        self.project.write({"a.txt": "bad"}).stops("exit-status", "verify")

    _converged_gc = _converged_verify

    def _converged_done(self):
        assert self.project.git("log", "--format=%s", "main..") == "Fix"
        assert self.project.git("status", "--porcelain") == ""
        assert "staged" in self.project.git("log", "-p", "--glob=refs/lots/kept/*")
        self.project.passes("audit", "main..HEAD")

    def _converged_land(self):
        remote = self.project.remote
        assert remote.git("log", "--format=%s", "main").split("\n") == ["Fix", "Change", "Change"]
        assert self.project.git("rev-parse", "HEAD") == remote.git("rev-parse", "main")
        assert self.project.git("status", "--porcelain") == "?? untracked"
        remote.passes("audit", "main~..main")

    def _converged_start(self):
        (row,) = self.project.passes("status")["plan"]
        assert row["state"] == "running"
        assert Project(row["worktree"]).git("status", "--porcelain") == ""

    def _converged_revise(self):
        assert self.project.passes("verify")["revised"] == ["Why"]

    def _converged_waive(self):
        verdict = self.project.passes("verify")
        assert [waiver["reason"] for waiver in verdict["waivers"]] == ["Why"]
        assert verdict["waived"] == ["test_old.py::test_old"]

    def _converged_revert(self):
        assert self.project.git("log", "--format=%s", "origin/main..") == 'Revert "Change"'
        assert self.project.git("diff", "HEAD~2", "HEAD") == ""
        assert self.project.git("status", "--porcelain") == " M a.txt\n?? untracked"
        self.project.passes("audit", "origin/main..HEAD")

    def _converged_done_staged(self):
        assert self.project.git("log", "--format=%s", "main..") == "Fix"
        assert self.project.git("show", "HEAD:a.txt") == "staged"
        assert self.project.git("status", "--porcelain") == " M a.txt\n?? d/"
        self.project.passes("audit", "main..HEAD")

    def _converged_done_revise(self):
        self._converged_done()
        assert self.project.git("log", "-1", "--format=%B").count("Lot-Revised: Why") == 1

    def _converged_land_jobs(self):
        remote = self.project.remote
        assert remote.git("log", "--format=%s", "main").split("\n") == ["Second", "Fix", "Change"]
        remote.passes("audit", "main~2..main")

    def _converged_split(self):
        assert len(self.project.passes("show", "--tests")["inventory"]["test"]) == 3
        self.project.write({"calc.py": BROKEN_CALC}).stops("test-failed", "verify")

    def _converged_side_by_side(self):
        self.project.write({"calc.py": CALC.replace("+", "*")}).stops("original-test-failed", "verify")

    def duration(self):
        self.reset()
        began = time.monotonic()
        subprocess.run(
            [Path(sys.executable).with_name("git-lot"), *self.args],
            cwd=self.project.root,
            capture_output=True,
            check=True,
        )
        return time.monotonic() - began


COMMANDS = ("verify", "done", "land", "start", "revise", "gc")
# Built on those, so an ordinary run kills them less often.
VARIANTS = ("waive", "revert", "done_staged", "done_revise", "land_jobs", "split", "side_by_side")
SIGNALS = (signal.SIGKILL, signal.SIGINT, signal.SIGTERM)
