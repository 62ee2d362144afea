"""A hint that is pasted does what the user set out to do."""

import ast
import os
import re
import shlex

import pytest
from landing.releasing import lot_on, move_target, plain_on, tip
from support import BROKEN_CALC, CALC_TESTS, PYTEST_PROJECT, ROOT, drained, gated

from git_lot.cli.app import build
from git_lot.cli.hints import left_to_a_person, with_options
from git_lot.cli.words import COMMANDS

COMMAND = r"""(?<!')git lot ((?:\w+)(?: (?:'[^']*'|"[^"]*"|[^\s'"(),;&|])+)*)"""


def texts_in_source(folder=""):
    """Every string of the product, with a word in place of each value that is filled in."""
    for file in (ROOT / "git_lot" / folder).rglob("*.py"):
        tree = ast.parse(file.read_text())
        skipped = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            if isinstance(node, ast.JoinedStr):
                skipped |= set(map(id, node.values))
                yield "".join(part.value if isinstance(part, ast.Constant) else "1" for part in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in skipped:
                yield node.value


def hinted_commands():
    found = {
        shlex.join(shlex.split(line)) for text in texts_in_source() for line in re.findall(COMMAND, text)
    }
    return sorted(line for line in found if line.split()[0] in COMMANDS and not line.startswith("hook"))


def parsed(words):
    """The values that the command's own parser takes from these words."""
    command = build([words[0]]).commands[words[0]]
    return command.make_context(words[0], list(words[1:])).params


@pytest.mark.parametrize("line", hinted_commands())
def test_each_hint_can_be_pasted_and_keeps_the_target(line):
    words = shlex.split(line)
    pasted = shlex.split(with_options(f"git lot {line}", ["land", "--dry-run", "--to", "a b"]))[2:]
    before, after = parsed(words), parsed(pasted)
    expected = {"to": before.get("to") or "a b"} | ({"dry_run": True} if words[0] == "land" else {})
    assert after == before | {name: value for name, value in expected.items() if name in before}


@pytest.mark.parametrize(
    "given, hint, pasted",
    [
        ("land -n one two", "git lot land --adopt", "git lot land -n one two --adopt"),
        (
            "land --batch one --to=x",
            "or: git lot land --pick abc",
            "or: git lot land --batch --to=x --pick abc",
        ),
        ("land --pick --remote up", "git lot land --review", "git lot land --remote up --review"),
        (
            "done -m '$(a); b' --amend",
            "(git lot done --squash), or",
            "(git lot done -m '$(a); b' --amend --squash), or",
        ),
        ("done -F f", 'git lot done -m "<message>"', 'git lot done -m "<message>"'),
        ("done -mFix --amend", 'git lot revise -m "<why>" a', 'git lot revise --amend -m "<why>" a'),
        ("verify --to x", "'git lot done' will; git lot show", "'git lot done' will; git lot show"),
    ],
)
def test_the_users_options_are_put_in(given, hint, pasted):
    assert with_options(hint, shlex.split(given)) == pasted


def paste(project, *args):
    """Run the command, then the last command that its hint names."""
    hints = project.run("git", "lot", *args, check=False).stderr
    return project.run("sh", "-c", "git lot " + re.findall(COMMAND, hints)[-1])


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--dry-run"], ["--to", "release"]])
def test_the_hint_for_a_plain_commit_moves_no_other_branch(project, base, options):
    project.git("push", "-q", "origin", "HEAD:release")
    plain_on(project, "topic", {"b": ""})
    paste(project, "land", *options)
    assert tip(project.remote) == base
    assert (tip(project.remote, "release") != base) == ("--to" in options)


def test_the_hint_after_a_conflict_keeps_a_dry_run(project, base):
    lot_on(project, "topic", {"a.txt": "mine\n"})
    move_target(project, {"a.txt": "theirs\n"})
    (problem,) = project.stops("conflict", "land", "-n")["problems"]
    assert problem["hint"].endswith("git lot land --json -n --adopt")


def test_the_hint_of_done_keeps_its_message_and_target(project):
    project.publish(gated())
    project.git("push", "-q", "origin", "HEAD:release")
    project.commit({"b": ""})
    hints = project.run("git", "lot", "done", "-m", "It's $HOME", "--to", "release", check=False).stderr
    project.run("sh", "-c", "git lot " + re.findall(COMMAND, hints)[0])
    assert project.git("log", "--format=%s", "origin/release..") == "It's $HOME"


def test_no_hint_leads_an_agent_round_a_gate():
    folders = ("commands", "landing", "plans", "judging", "scheduling", "gates", "runners", "repo")
    hints = [text for folder in folders for text in texts_in_source(folder) if " " in text]
    hints = [text for text in hints if re.search(r"git lot |run this again|landing it", text)]
    spelled_out = r"--revise|--accept|--previous|git lot approve|(?<!terminal): git lot (revise|waive)"
    assert sum(bool(re.search(spelled_out, hint)) for hint in hints) > 8
    assert [hint for hint in map(left_to_a_person, hints) if re.search(spelled_out, hint)] == []


def test_only_a_person_is_told_to_revise(project):
    project.publish(PYTEST_PROJECT)
    project.write({"calc.py": BROKEN_CALC, "tests/test_calc.py": CALC_TESTS.replace("== 3", "!= 0")})
    done = project.stops("original-test-failed", "done", "-m", "Work")
    for result in (done, project.passes("show")["recorded"], project.lot("revise", "-m", "Why")):
        assert re.match("fix the code, or .*ask a person", result["problems"][0]["hint"])
        assert not re.search("--revise|--previous", str(result))
    ours, theirs = os.openpty()
    with project.spawn("done", "-m", "Work", stdin=theirs, stderr=theirs):
        os.close(theirs)
        said = drained(ours)
    assert "intended: git lot revise" in said
    assert '-m Work --revise "<why>"' in said
