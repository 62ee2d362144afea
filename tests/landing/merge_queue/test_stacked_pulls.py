"""Pull requests that build on others, against a real Gitea."""

import pytest
from landing.gitea import Hosted
from landing.releasing import files_in, picky, plain_on, states
from support import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.needs(".tools/gitea")]


def revert(hosted, machine, files):
    hosted.project.git("fetch", "-q")
    hosted.offer("undo", dict.fromkeys(files))
    machine.passes("land", "--queue", env=hosted.env("owner"))
    hosted.project.git("fetch", "-q")


@pytest.mark.parametrize("style", ["squash", "rebase"])
@pytest.mark.parametrize(
    "how", ["queue", "button", "with a later commit", "target merged in", "parent merged in"]
)
def test_reverted_work_stays_out(gitea, local, style, how):
    hosted = Hosted(gitea, local, picky())
    hosted.allow(style)
    machine, env = local.clone("machine"), hosted.env("owner")
    hosted.offer("first", {"first": ""})
    machine.passes("land", "--queue", env=env)
    plain_on(local, "parent", {"b": "1"})
    local.commit({"b": "2", "c": "alike"})
    plain_on(local, "child", {"d": "alike"}, "parent")
    if how in ("with a later commit", "parent merged in"):
        local.git("switch", "-q", "parent")
        local.commit({"b": "3"})
    if how == "parent merged in":
        local.git("switch", "-q", "child")
        local.git("merge", "-q", "--no-edit", "parent")
    number = hosted.offer("parent")
    if how == "button":
        wait_for(lambda: hosted.pull(number)["mergeable"])
        hosted.call("POST", f"/pulls/{number}/merge", Do=style)
    else:
        machine.passes("land", "--queue", env=env)
    revert(hosted, machine, ["b", "c"])
    if how == "target merged in":
        local.git("switch", "-q", "child")
        local.git("merge", "-q", "--no-edit", "origin/main")
    number = hosted.offer("child")
    assert states(machine.passes("land", "--queue", env=env)) == ["landed"]
    assert files_in(machine, "origin/main") == {"first", "d"}
    assert "it stays out" in hosted.comments(number)[0]
    local.clone("auditor").passes("audit", "origin/main^!")


@pytest.mark.parametrize("style", ["squash", "rebase"])
def test_children_follow_their_parents_whatever_their_order_and_target(gitea, local, style):
    hosted = Hosted(gitea, local, picky())
    hosted.allow(style)
    hosted.offer("first", {"first": ""})
    plain_on(local, "parent", {"b": "1\n", "gone": ""})
    plain_on(local, "child", {"b": "2\n", "gone": None}, "parent")
    plain_on(local, "grandchild", {"b": "3\n"}, "child")
    local.git("push", "-q", "origin", "parent", "child", "grandchild")
    hosted.enqueue(hosted.open("grandchild", base="child"))
    hosted.enqueue(hosted.open("child"))
    parent = hosted.open("parent")
    machine, env = local.clone("machine"), hosted.env("owner")
    assert machine.passes("land", "--queue", env=env)["landings"][1:] == []
    assert "it targets the branch of #3" in hosted.queue_says(2)
    assert "it builds on #4" in hosted.queue_says(3)
    assert local.passes("land", "--review", env=hosted.env("author"))["pull_request"] == 2

    hosted.enqueue(parent)
    answer = machine.passes("land", "--queue", env=env)
    assert [(item["pull_request"], item["state"]) for item in answer["landings"]] == [
        (number, "landed") for number in (4, 3, 2)
    ]
    assert (files_in(machine, "origin/main"), machine.git("show", "origin/main:b")) == ({"first", "b"}, "3")
    assert [note for note in answer["notes"] if "passed over" in note] == []


def test_a_pull_request_for_a_protected_branch_stays_there_after_that_was_merged(gitea, local):
    hosted = Hosted(gitea, local, picky())
    hosted.offer("develop", {"b": ""})
    hosted.call("POST", "/branch_protections", rule_name="develop")
    plain_on(local, "topic", {"c": ""}, "develop")
    local.git("push", "-q", "origin", "topic")
    hosted.enqueue(hosted.open("topic", base="develop"))
    assert states(local.clone("machine").passes("land", "--queue", env=hosted.env("owner"))) == ["landed"]
    assert (hosted.pull(2)["base"]["ref"], hosted.queue_says(2)) == ("develop", "")


@pytest.mark.parametrize("style", ["squash", "rebase"])
def test_a_child_does_not_bring_what_was_amended_out_of_its_parent(gitea, local, style):
    hosted = Hosted(gitea, local, picky())
    hosted.allow(style)
    old = plain_on(local, "parent", {"b": "", "unwanted": ""})
    plain_on(local, "child", {"c": ""}, "parent")
    local.git("push", "-q", "origin", "parent", "child")
    hosted.enqueue(hosted.open("child", base="parent"))
    local.git("switch", "-q", "parent")
    local.git("rm", "-q", "unwanted")
    local.git("commit", "-q", "--amend", "--no-edit")
    local.git("push", "-qf", "origin", "parent")
    hosted.offer("parent")
    machine = local.clone("machine")
    machine.stops("not-actionable", "land", "--queue", env=hosted.env("owner"))
    assert files_in(machine, "origin/main") == {"b"}
    assert f"git rebase --onto main {old[:10]}" in hosted.comments(1)[0]


def test_a_child_waits_for_a_parent_that_has_gone_on_without_it(gitea, local):
    hosted = Hosted(gitea, local, picky())
    first = plain_on(local, "parent", {"b": ""})
    local.commit({"b": "more"})
    local.git("push", "-q", "origin", "parent")
    hosted.open("parent")
    hosted.offer("child", {"c": ""}, first)
    assert local.clone("machine").passes("land", "--queue", env=hosted.env("owner"))["landings"] == []
    assert "it builds on #1" in hosted.queue_says(2)
