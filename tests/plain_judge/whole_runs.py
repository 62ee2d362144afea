"""Runs a whole suite, and reads the runner's own report of it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree


class WholeRun(NamedTuple):
    is_green: bool
    passed: set[str]
    failed: set[str]
    skipped: set[str]

    @property
    def ran(self):
        return self.passed | self.failed


def execute(copy, *argv):
    # Sleep decides no outcome, so the reference goes without it. A gate is never given this variable.
    env = os.environ | {"SHOP_NO_SLEEP": "1"}
    return subprocess.run(
        argv, cwd=copy, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600
    )


def prepare(copy, *argv):
    process = execute(copy, *argv)
    assert process.returncode == 0, f"{argv}\n{process.stdout}\n{process.stderr}"


def install(copy):
    """Install what the lockfile names, if there is one."""
    if (copy / "uv.lock").exists():
        prepare(copy, "uv", "sync", "--locked", "--offline", "--python", sys.executable)
    if (copy / "package-lock.json").exists():
        prepare(copy, "npm", "ci", "--offline")


def build(copy):
    if (copy / "build.mk").exists():
        prepare(copy, "make", "-f", "build.mk")


def whole_run(process, outcomes, passed, skipped):
    """Return the run with these outcomes by test, given the runner's words for a pass and a skip."""
    run = WholeRun(process.returncode == 0, set(), set(), set())
    for test, outcome in outcomes.items():
        if outcome == passed:
            run.passed.add(test)
        elif outcome == skipped:
            run.skipped.add(test)
        else:
            run.failed.add(test)
    is_understood = not run.is_green or (run.passed and not run.failed)
    assert is_understood, f"the report was misread:\n{process.stdout}\n{process.stderr}"
    return run


def run_pytest(copy):
    report = copy.parent / "report.xml"
    process = execute(copy, sys.executable, "-m", "pytest", "--tb=no", f"--junitxml={report}")
    outcomes = {}
    for case in ElementTree.parse(report).iter("testcase"):
        test = f"{case.get('classname')}.{case.get('name')}"
        outcomes[test] = case[0].tag if len(case) else "passed"
    return whole_run(process, outcomes, passed="passed", skipped="skipped")


def run_unittest(copy):
    python = copy / ".venv/bin/python" if (copy / ".venv").exists() else sys.executable
    process = execute(copy, python, "-m", "unittest", "discover", "-v")
    outcomes = dict(re.findall(r"^\w+ \((\S+)\) \.\.\. (\w+)", process.stderr, re.MULTILINE))
    return whole_run(process, outcomes, passed="ok", skipped="skipped")


def run_jest(copy):
    process = execute(copy, "jest", "--runInBand", "--json", f"--cacheDirectory={copy.parent / 'cache'}")
    # There is no report if the global set-up fails.
    files = json.loads(process.stdout)["testResults"] if process.stdout else []
    outcomes = {}
    for file in files:
        for case in file["assertionResults"]:
            outcomes[f"{Path(file['name']).name}::{case['fullName']}"] = case["status"]
    return whole_run(process, outcomes, passed="passed", skipped="pending")


def run_go(copy):
    process = execute(copy, "go", "test", "-json", "-count=1", "-trimpath", "./...")
    outcomes = {}
    for line in process.stdout.splitlines():
        event = json.loads(line) if line.startswith("{") else {}
        if "Test" in event and event["Action"] in ("pass", "fail", "skip"):
            outcomes[f"{event['Package']}::{event['Test']}"] = event["Action"]
    return whole_run(process, outcomes, passed="pass", skipped="skip")


RUNNERS = {"pytest": run_pytest, "unittest": run_unittest, "jest": run_jest, "go": run_go}
