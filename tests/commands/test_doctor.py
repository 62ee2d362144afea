"""`doctor` finds what a gate has by hand and lacks in a checkout, and the lines that it prints mend that."""

import os
import pty
from pathlib import Path

import pytest
from commands.test_revise import at_terminal
from support import PYTEST_PROJECT, drained, gated

from git_lot.commands.doctor import minimal

SECRET = "correct-horse-battery"
NEEDY = """
    echo "$SHOP_KEY"; cat "my data [1]/rows"
    [ -n "$SHOP_KEY" ] && [ -f .env ] && [ -f "my data [1]/rows" ]
"""


@pytest.fixture(autouse=True)
def few_variables(home, monkeypatch):
    """Every doubling of them costs a run."""
    for name in os.environ.keys() - {"PATH", "HOME", "GIT_CONFIG_NOSYSTEM", "GIT_LOT_CACHE_DIR"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SHOP_KEY", SECRET)
    monkeypatch.setenv("UNRELATED", "1")


@pytest.fixture
def needy(local):
    local.commit(gated(NEEDY, gate='env = ["EARLIER"]') | {".gitignore": ".env\nmy data*\n*.log\n"})
    return local.write({".env": "A=1\n", "my data [1]/rows": SECRET, "old.log": ""})


def diagnosis(project, *args):
    (found,) = project.passes("doctor", *args)["diagnoses"]
    return found


@pytest.mark.parametrize("needed", [{0}, {99}, {3, 50, 51}, set(range(100))])
def test_narrowing_keeps_just_what_is_needed(needed):
    tried = []

    def suffices(items):
        tried.append(items)
        return needed <= set(items)

    assert set(minimal(list(range(100)), suffices)) == needed
    assert len(tried) <= 8 * len(needed)


def test_what_is_likely_takes_few_tries():
    tried = []
    assert minimal(range(100), lambda items: tried.append(items) or 0 in items, likely=1) == [0]
    assert len(tried) == 2


def test_of_two_that_would_do_the_earlier_is_chosen():
    assert minimal("abcdef", lambda items: "b" in items or "e" in items) == ["b"]


def test_its_commands_mend_the_gate_and_nothing_is_kept(needy, sandbox, tmp_path):
    said = needy.run("git", "lot", "doctor")
    assert SECRET not in said.stdout + said.stderr
    places = [*tmp_path.rglob("*"), *(needy / ".git").rglob("*")]
    assert not [path for path in places if path.is_file() and SECRET.encode() in path.read_bytes()]
    needy.stops("exit-status", "verify")
    pasted = [line for line in said.stdout.splitlines() if line.strip().startswith("git config")]
    assert len(pasted) == 3
    needy.run("sh", "-ec", "\n".join(pasted))
    assert ("check", "candidate") in needy.passes("verify").ran


def test_its_lines_for_the_contract_mend_the_gate(needy):
    found = diagnosis(needy)
    assert (found["variables"], found["paths"]) == (["SHOP_KEY"], [".env", "my data [1]"])
    lines = found["contract_lines"]
    assert lines["env"] == 'env = ["EARLIER", "SHOP_KEY"]'
    needy.write(gated(NEEDY, contract=lines["borrow"], gate=lines["env"]))
    assert needy.revise(".lot/")["revision"]
    needy.passes("verify")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("true", {"finding": "passes", "runs": 1}),
        ("false", {"finding": "unexplained", "variables": []}),
        ('[ -z "$CI" ]', {"finding": "fixed", "fails_with_ci": True, "variables": []}),
        ('[ -e "$HOME/ran" ] || { touch "$HOME/ran"; false; }', {"finding": "flaky", "variables": []}),
        ('[ -n "$SHOP_KEY" ] && [ -n "$CI" ]', {"finding": "fixed", "variables": ["SHOP_KEY"]}),
        ('[ -n "$GOFLAGS" ]', {"variables": ["GOFLAGS"], "commands": []}),
    ],
    ids=["passes", "always fails", "CI", "flaky", "everything is too much", "steers a runner"],
)
def test_findings(local, monkeypatch, body, expected):
    monkeypatch.setenv("GOFLAGS", "-v")
    local.commit(gated(body))
    found = diagnosis(local)
    assert {key: found[key] for key in expected} == expected


def test_what_the_user_withholds_is_not_tried(local):
    local.commit(gated('[ -n "$SHOP_KEY" ]'))
    local.git("config", "--global", "lot.withhold", "SHOP_*")
    assert diagnosis(local)["finding"] == "unexplained"


@pytest.mark.slow
def test_a_real_failure_does_not_hide_the_cause_of_another(local):
    tests = "import os\ndef test_key(): os.environ['SHOP_KEY']\ndef test_broken(): assert False\n"
    local.commit(PYTEST_PROJECT | {"tests/test_shop.py": tests})
    found = diagnosis(local)
    assert (found["finding"], found["variables"]) == ("partly-fixed", ["SHOP_KEY"])


def test_at_a_terminal_no_secret_is_given_without_a_yes(local):
    local.commit(gated('echo "$SHOP_KEY" >>"$HOME/seen"; false'))
    ours, theirs = pty.openpty()
    os.write(ours, b"\n")
    running = local.spawn("doctor", stdin=theirs, stderr=theirs)
    os.close(theirs)
    said = drained(ours)
    running.communicate()
    assert (running.returncode, "SHOP_KEY" in said, SECRET in said) == (3, True, False)
    assert (Path.home() / "seen").read_text() == "\n"


@pytest.mark.parametrize(("reply", "verdict"), [(b"y\n", "pass"), (b"\n", "fail")])
def test_at_a_terminal_a_second_yes_lends_what_was_found(local, reply, verdict):
    local.commit(gated('test -f "my env"') | {".gitignore": "my env\n"})
    status, said = at_terminal(local.write({"my env": "", "notes": ""}), b"y\n" + reply, "doctor")
    assert (status, "have my env from now on" in said) == (0, True)
    assert local.lot("verify")["verdict"] == verdict
