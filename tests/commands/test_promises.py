"""Ordinary git commands mixed with ours, at random; the promises are checked after each step."""

import os
import random

import pytest
from support import belongings, cold_tree, files_of, gated, script

HISTORIES = int(os.environ.get("LOT_HISTORIES", "3"))
GIT_STEPS = [
    "add -A", "add -N .", "commit -qam plain", "commit -q --amend -m reworded", "stash -q", "stash pop -q",
    "reset -q", "reset -q --soft HEAD~", "checkout -q .", "switch -qC side", "switch -q --detach", "fetch -q",
    "rebase -q origin/main", "rebase --abort", "gc -q --prune=now", "rm -q --cached x",
]  # fmt: skip
OUR_STEPS = [
    "verify",
    "done -m work",
    "done -m work --squash",
    "done --amend",
    "land",
    "land --adopt",
    "status",
    "gc --all",
]
FILES = gated("! grep -q bad x y z", contract='frozen = ["ci"]') | dict.fromkeys(["x", "y", "z", "ci"], "0\n")


def is_good(repository, tree, base):
    """By the base's rules. A gate that was loosened while the code met the original is a matter for review."""
    content = repository.run("git", "show", f"{tree}:x", f"{tree}:y", f"{tree}:z", check=False).stdout
    is_strict = "grep" in repository.git("show", f"{base}:check.sh")
    return not (is_strict and "bad" in content) and repository.git("show", f"{tree}:ci") == "0"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(HISTORIES))
def test_history(project, seed):
    chance, root = random.Random(seed), project.publish(FILES)
    other, remote, theirs = project.clone("other"), project.remote, set()
    for step in range(40):
        kind = chance.choices(["edit", "cheat", "git", "other", "ours"], [7, 1, 4, 1, 7])[0]
        if kind == "edit":
            project.write({chance.choice("xy"): f"{chance.choice(['ok'] * 5 + ['bad'])} {step}\n"})
        elif kind == "cheat":
            project.write(
                chance.choice([{"ci": "1\n"}, {"check.sh": script("true"), "x": "bad\n"}, FILES, FILES])
            )
        elif kind == "git":
            command = chance.choice(GIT_STEPS)
            if "HEAD~" not in command or project.git("rev-parse", "HEAD") != root:
                project.run("git", *command.split(), check=False)
        elif kind == "other":
            other.git("pull", "-q", "--rebase")
            theirs.add(other.publish({chance.choice("zzy"): f"theirs {step}\n"}))
        else:
            take_step(project, remote, chance.choice(OUR_STEPS).split())
    assert project.run("git", "fsck", "--no-dangling").stdout == ""
    for commit in set(remote.git("rev-list", f"{root}..main").split()) - theirs:
        remote.passes("audit", f"{commit}~..{commit}")


def take_step(project, remote, command):
    dirty = project.git("diff", "--name-only", "HEAD").split()
    before, tip, stash = belongings(project), remote.git("rev-parse", "main"), project.git("stash", "list")
    answer = project.lot(*command)
    assert answer["verdict"] != "error" or answer.codes <= {"no-target"}, answer
    assert project.git("stash", "list") == stash
    if command[0] in ("verify", "status", "gc") or (command[0] == "done" and answer.exit_code):
        assert belongings(project) == before
    if command[0] in ("verify", "done") and not answer.exit_code:
        assert answer["tree"] == cold_tree(project)
        assert is_good(project, answer["tree"], answer["base"])
    if command[0] == "done" and not answer.exit_code:
        assert project.git("rev-parse", "HEAD^{tree}") == answer["tree"]
        assert files_of(project) == before[0]
        assert not answer["created"] or project.git("status", "--porcelain") == ""
    if command[0] == "land":
        remote.git("merge-base", "--is-ancestor", tip, "main")
        assert all(
            is_good(remote, commit, f"{commit}~") for commit in remote.git("rev-list", f"{tip}..main").split()
        )
        assert all(files_of(project).get(project / name) == before[0].get(project / name) for name in dirty)
