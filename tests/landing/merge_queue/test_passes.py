"""`land --queue` against a real Gitea."""

import json
import os
from pathlib import Path

import pytest
from landing.gitea import Hosted
from landing.releasing import PICKY, files_in, lot_on, picky, plain_on, subjects, tip
from support import gated, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.needs(".tools/gitea")]


def outcomes(answer):
    return {landing["pull_request"]: landing["state"] for landing in answer["landings"]}


def offer(hosted, **branches):
    """An open pull request for each branch, in order."""
    for name, files in branches.items():
        if files:
            plain_on(hosted.project, name, files)
    hosted.project.git("push", "-q", "origin", *branches)
    return [hosted.open(name) for name in branches]


def test_the_approved_merge_in_order_and_the_rejected_are_told(gitea, local):
    hosted = Hosted(gitea, local, picky())
    lot = lot_on(local, "lot", {"left": ""})
    lot_on(local, "stack", {"b": ""}, {"c": ""})
    local.git("push", "-q", "origin", "refs/notes/lot")
    numbers = offer(
        hosted,
        lot=None,
        clash={"right": ""},
        stack=None,
        unread={"d": ""},
        changed={"e": ""},
        plain={"f": ""},
    )
    for number in numbers:
        hosted.enqueue(number, "stranger" if number == 4 else "reviewer")
    local.git("switch", "-q", "changed")
    unapproved = local.commit({"e": "later"})
    local.git("push", "-q", "origin", "changed")
    wait_for(lambda: hosted.pull(5)["head"]["sha"] == unapproved)

    machine, env = local.clone("machine"), hosted.env("owner")
    answer = machine.lot("land", "--queue", "--dry-run", env=env)
    assert outcomes(answer) == {1: "would-land", 2: "failed", 3: "would-land", 6: "would-land"}
    assert (hosted.comments(2), hosted.pull(1)["merged"]) == ([], False)

    answer = machine.stops("exit-status", "land", "--queue", "--jobs", "3", env=env)
    assert outcomes(answer) == {1: "landed", 2: "failed", 3: "landed", 6: "landed"}
    assert [note[:2] for note in answer["notes"] if "has approved its head" in note] == ["#4", "#5"]
    assert [hosted.pull(number)["merged"] for number in numbers] == [True, False, True, False, False, True]
    assert subjects(machine, f"{hosted.base}..origin/main") == ["lot 0", "stack 0", "stack 1", "plain (#6)"]
    assert tip(machine, "origin/main~3") == lot
    (comment,) = hosted.comments(2)
    assert "exit-status" in comment
    assert (hosted.pull(2)["labels"], hosted.status(tip(local, "clash"))) == (
        [],
        [("git-lot/queue", "failure")],
    )
    assert machine.git("ls-remote", "origin", "refs/lots/*") == ""
    local.clone("auditor").passes("audit", f"{hosted.base}..origin/main")


def test_two_passes_at_once_and_a_killed_one_merge_only_what_was_judged(gitea, local, tmp_path):
    """Each pass sees one of two pull requests that fail together, and both are judged on the same tip."""
    meeting = tmp_path / "meeting"
    meeting.mkdir()
    wait = f"for side in left right; do test -e $side && touch {meeting}/$side; done\n"
    wait += f"until test -e {meeting}/go; do sleep 0.05; done"
    hosted = Hosted(gitea, local, gated(f"{wait}\n{PICKY}"))
    left, right = offer(hosted, left={"left": ""}, right={"right": ""})
    hosted.enqueue(left)
    hosted.approve(right)
    other = hosted.call("POST", "/labels", name="other", color="#00aa00")["id"]
    hosted.call("POST", f"/issues/{right}/labels", labels=[other])
    one, two, env = local.clone("one"), local.clone("two"), hosted.env("owner")

    with one.spawn("land", "--queue", env=env) as killed:
        wait_for((meeting / "left").exists)
        killed.kill()
    (meeting / "left").unlink()
    passes = [
        one.spawn("land", "--queue", "--json", env=env),
        two.spawn("land", "--queue", "--label=other", "--json", env=env),
    ]
    wait_for(lambda: len(os.listdir(meeting)) == 2)
    (meeting / "go").touch()
    answers = [json.loads(process.communicate()[0]) for process in passes]
    assert sorted(answer["verdict"] for answer in answers) == ["fail", "pass"], answers
    local.git("fetch", "-q")
    assert files_in(local, "origin/main") in ({"left"}, {"right"})


def test_a_head_that_moves_while_it_is_judged_is_not_merged(gitea, local, tmp_path):
    hosted = Hosted(
        gitea, local, gated(f"touch {tmp_path}/begun; until test -e {tmp_path}/go; do sleep 0.05; done")
    )
    (number,) = offer(hosted, topic={"b": ""})
    hosted.enqueue(number)
    with local.clone("machine").spawn("land", "--queue", env=hosted.env("owner")) as process:
        wait_for((tmp_path / "begun").exists)
        local.commit({"bad": ""})
        local.git("push", "-q", "origin", "topic")
        (tmp_path / "go").touch()
        errors = process.communicate()[1]
    assert (process.returncode, hosted.pull(number)["merged"]) == (0, False), errors
    assert "#1 is passed over" in errors


@pytest.mark.needs("bubblewrap")
def test_a_forks_code_finds_no_token_and_runs_only_in_a_sandbox(gitea, local, home, tmp_path):
    token, scripts = gitea.tokens["owner"], tmp_path / "bin"
    # The fork's file says where the test has put the token, and the gate fails if it can read it there.
    search = f"""
        touch {tmp_path}/ran
        for place in $(cat places); do ! grep -qs {token[:20]}"{token[20:]}" $place || exit 1; done
    """
    hosted = Hosted(gitea, local, gated(search, gate='env = ["GITEA_TOKEN"]') | {"places": ""})
    hosted.call("POST", "/forks", "stranger")
    hosted.log_git_in("stranger")
    local.git("remote", "rename", "origin", "upstream")
    local.git("remote", "add", "origin", f"{gitea.url}/stranger/{hosted.name}.git")
    machine = type(local)(tmp_path / "machine")
    places = ["/proc/*/environ", home / ".git-credentials", scripts / "cron"]
    places += [machine / ".git/config", machine / "token.txt"]
    plain_on(local, "topic", {"places": " ".join(map(str, places))}, "upstream/main")
    answer = local.passes("land", "--review", env=hosted.env("stranger"))
    assert "status is not set" in answer["notes"][-1]
    hosted.enqueue(answer["pull_request"])
    (tmp_path / "ran").unlink()

    hosted.log_git_in("owner")
    local.git("clone", "-q", hosted.url.replace("//", f"//owner:{token}@"), str(machine.root))
    machine.write(
        {"token.txt": token, scripts / "cron": f"#!/bin/sh\nGITEA_TOKEN={token} git lot land --queue\n"}
    )
    env = hosted.env("owner") | {"PATH": f"{os.environ['PATH']}:{scripts}"}
    machine.git("config", "lot.sandbox", "none")
    for _ in range(2):
        machine.stops("command-denied", "land", "--queue", env=env)
    (comment,) = hosted.comments(1)
    assert "from a fork" in comment

    machine.git("config", "lot.sandbox", "bubblewrap")
    answer = machine.passes("land", "--queue", env=env)
    assert (outcomes(answer), answer.ran) == ({1: "landed"}, [("check", "candidate")])
    assert not Path(tmp_path / "ran").exists()
    machine.passes("audit", f"{hosted.base}..origin/main")
