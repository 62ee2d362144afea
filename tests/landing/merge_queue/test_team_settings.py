"""The queue under the settings that teams have, against a real Gitea."""

import json

import pytest
from landing.gitea import STYLES, Hosted, impatient_queue
from landing.proxy import proxy_for
from landing.releasing import LFS, files_in, lot_on, picky, plain_on, states, subjects, tip
from support import BROKEN_CALC, PYTEST_PROJECT, gated, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.needs(".tools/gitea")]


def one_pass(hosted, machine, env=None):
    with impatient_queue(machine, "--json", env=env or hosted.env("owner")) as process:
        return json.loads(process.communicate()[0])


@pytest.mark.parametrize("style", STYLES)
def test_each_method_merges_branches_that_must_be_up_to_date(gitea, local, style):
    hosted = Hosted(gitea, local, picky())
    hosted.allow(style)
    hosted.protect(block_on_outdated_branch=True, checks=["git-lot/queue"])
    hosted.offer("first", {"b": "1"})
    plain_on(local, "two", {"c": "1"})
    local.commit({"package.json": "{}"}, "More")
    hosted.offer("two")
    lot_on(local, "lots", {"d": "1"}, {"e": "1"})
    local.git("push", "-q", "origin", "refs/notes/lot")
    hosted.offer("lots")
    machine = local.clone("machine")
    answer = machine.passes("land", "--queue", "--jobs=2", env=hosted.env("owner"))
    assert states(answer) == ["landed"] * 3
    assert files_in(machine, "origin/main") == {"b", "c", "d", "e", "package.json"}
    commits = f"{hosted.base}..origin/main"
    assert bool(machine.git("rev-list", "--merges", commits)) == (style in ("merge", "rebase-merge"))
    assert ("More" in subjects(machine, commits)) == (style != "squash")
    report = local.clone("auditor").run("git", "lot", "audit", "--markdown", commits).stdout
    assert report.count("\n### ") == report.count(", approved by reviewer") == len(subjects(machine, commits))
    assert "- **pull request:** #2, approved by reviewer\n" in report
    assert "- **dependencies:** changed `package.json`" in report


@pytest.mark.parametrize("style", ["squash", "rebase"])
def test_an_update_keeps_its_approval_and_its_turn_while_another_check_runs(gitea, local, style):
    hosted = Hosted(gitea, local, picky())
    hosted.allow(style)
    hosted.protect(block_on_outdated_branch=True, checks=["ci"])
    numbers = [hosted.offer(name, {name: ""}) for name in ("b", "c", "d", "e")]
    for number, state in zip(numbers, ("pending", "success", "success", "success"), strict=True):
        hosted.check(number, state)
    third, fourth = tip(local, "d"), tip(local, "e")
    answer = one_pass(hosted, local.clone("machine"))
    assert (answer["verdict"], [item["pull_request"] for item in answer["landings"]]) == ("pass", [2])
    assert "waits: the required check 'ci' has not finished" in hosted.queue_says(1)
    assert "is next: the required check 'ci'" in hosted.queue_says(3)
    assert hosted.pull(3)["head"]["sha"] != third

    # Another clone knows nothing of that pass.
    other = local.clone("other")
    assert one_pass(hosted, other)["gates"] == []
    assert (hosted.pull(4)["head"]["sha"], "place 2 in the queue, behind #3" in hosted.queue_says(4)) == (
        fourth,
        True,
    )
    posted = [hosted.statuses_posted(number) for number in (1, 3, 4)]
    one_pass(hosted, other)
    assert [hosted.statuses_posted(number) for number in (1, 3, 4)] == posted
    hosted.check(3, "skipped")
    hosted.check(1, "failure")
    one_pass(hosted, other)
    assert (hosted.pull(3)["merged"], hosted.comments(1)) == (True, [])
    assert "the required check 'ci' has failed" in hosted.queue_says(1)


def test_a_merge_of_the_target_that_brings_more_loses_the_approval(gitea, local):
    hosted = Hosted(gitea, local, picky())
    hosted.offer("first", {"b": ""})
    machine, env = local.clone("machine"), hosted.env("owner")
    machine.passes("land", "--queue", env=env)
    for name, more in (("honest", {}), ("more", {"unread": ""})):
        number = hosted.offer(name, {name: ""}, hosted.base)
        local.git("pull", "-q", "--no-rebase", "--no-commit", "origin", "main")
        head = local.commit(more, "Merge")
        local.git("push", "-q", "origin", name)
        wait_for(lambda number=number, head=head: hosted.pull(number)["head"]["sha"] == head)
    machine.passes("land", "--queue", env=env)
    assert files_in(machine, "origin/main") == {"b", "honest"}
    assert "has approved its head" in hosted.queue_says(3)


def test_the_authors_status_does_not_stand_for_the_queues(gitea, local):
    hosted = Hosted(gitea, local, picky())
    hosted.protect(checks=["git-lot/queue"], required_approvals=2)
    head = lot_on(local, "topic", {"b": ""})
    hosted.enqueue(local.passes("land", "--review", env=hosted.env("author"))["pull_request"])
    machine, env = local.clone("machine"), hosted.env("owner")
    assert machine.passes("land", "--queue", env=env)["gates"] == []
    assert sorted(hosted.status(head)) == [("git-lot", "success"), ("git-lot/queue", "pending")]
    assert "1 of the 2 approvals" in hosted.queue_says(1)
    hosted.approve(1, "owner")
    assert states(machine.passes("land", "--queue", env=env)) == ["landed"]


def test_a_refusal_is_told_once_and_leaves_neither_a_lock_nor_a_success(gitea, local):
    hosted = Hosted(gitea, local, picky())
    hosted.protect(checks=["git-lot/queue"], protected_file_patterns="guarded")
    hosted.offer("refused", {"guarded": ""})
    hosted.offer("good", {"b": ""})
    machine, env = local.clone("machine"), hosted.env("reviewer")
    assert states(machine.stops("push-rejected", "land", "--queue", env=env)) == ["failed", "landed"]
    assert (hosted.status(tip(local, "refused")), len(hosted.comments(1))) == (
        [("git-lot/queue", "error")],
        1,
    )
    assert machine.git("ls-remote", "origin", "refs/lots/*") == ""
    wait_for(lambda: not machine.lot("land", "--queue", env=env)["landings"])
    assert len(hosted.comments(1)) == 1


def test_a_token_is_told_which_scope_it_lacks(gitea, local):
    hosted = Hosted(gitea, local, picky())
    hosted.offer("failing", {"bad": ""})
    token = gitea.call("owner", "POST", "/users/owner/tokens", name=hosted.name, scopes=["write:repository"])
    env = hosted.env("owner") | {"GITEA_TOKEN": token["sha1"]}
    answer = local.clone("machine").stops("forge-failed", "land", "--queue", env=env)
    assert "give the token in GITEA_TOKEN the permission write:issue" in [
        item["hint"] for item in answer["problems"]
    ]


@pytest.mark.parametrize("fault", ["lose the reply", "hang up, then carry it out", "lose the request"])
def test_a_merge_without_an_answer_is_looked_for(gitea, local, fault):
    hosted = Hosted(gitea, local, picky())
    hosted.offer("topic", {"b": ""})
    machine = local.clone("machine")
    with proxy_for(gitea.url, lambda _, path: fault if path.endswith("/merge") else None) as url:
        answer = one_pass(hosted, machine, hosted.route_through(url, machine))
    is_merged = fault != "lose the request"
    assert (states(answer), hosted.pull(1)["merged"]) == (["landed" if is_merged else "failed"], is_merged)
    assert local.git("ls-remote", "origin", "refs/lots/*") == ""


def test_a_rejection_shows_the_failure_and_real_commits_but_no_variable(gitea, local):
    contract = '[gates.test]\nrun = "python3 -m pytest"\nenv = ["DATABASE_PASSWORD"]\n'
    hosted = Hosted(gitea, local, PYTEST_PROJECT | {".lot/contract.toml": contract})
    leaking = "import os\n\ndef add(a, b):\n    raise KeyError('``` ' + os.environ['DATABASE_PASSWORD'])\n"
    hosted.offer("failing", {"calc.py": leaking})
    hosted.offer("good", {"calc.py": BROKEN_CALC.replace("a - b", "b + a")}, title="Swap the terms")
    hosted.offer("conflicting", {"calc.py": BROKEN_CALC})
    hosted.offer("twin", {"calc.py": BROKEN_CALC.replace("a - b", "b + a")})
    machine, env = local.clone("machine"), hosted.env("owner") | {"DATABASE_PASSWORD": "correct-horse" * 30}
    answer = machine.lot("land", "--queue", "--jobs=4", env=env)
    assert (subjects(machine, "origin/main^!"), "correct-horse" in json.dumps(answer)) == (
        ["Swap the terms (#2)"],
        False,
    )
    (failing,), (conflicting,), (twin,) = map(hosted.comments, (1, 3, 4))
    assert "raise KeyError('``` ' + os.environ['DATABASE_PASSWORD'])   (changed)" in failing
    assert ("KeyError: '``` ***" in failing, "correct-horse" in failing) == (True, False)
    assert f"{tip(local, 'conflicting')[:10]} 'conflicting (#3)'" in conflicting
    assert f"conflicts with {tip(local, 'good')[:10]}" in conflicting
    assert ("has landed already" in twin, hosted.pull(4)["labels"]) == (True, [])


@pytest.mark.needs("bubblewrap")
@pytest.mark.needs("git-lfs")
def test_a_fork_with_lfs_files_is_judged_and_updated(gitea, local):
    local.git("lfs", "install")
    gate = 'test "$(cat old.bin)" = old && { test ! -e new.bin || test "$(cat new.bin)" = new; }'
    hosted = Hosted(gitea, local, gated(gate) | LFS | {"old.bin": "old"})
    hosted.protect(block_on_outdated_branch=True)
    machine = local.clone("machine")
    hosted.call("POST", "/forks", "stranger")
    hosted.offer("first", {"b": ""})
    machine.passes("land", "--queue", env=hosted.env("reviewer"))
    hosted.log_git_in("stranger")
    local.git("remote", "rename", "origin", "upstream")
    local.git("remote", "add", "origin", f"{gitea.url}/stranger/{hosted.name}.git")
    plain_on(local, "topic", {"new.bin": "new"}, "upstream/main")
    number = hosted.enqueue(local.passes("land", "--review", env=hosted.env("stranger"))["pull_request"])
    hosted.call("PATCH", f"/pulls/{number}", "stranger", allow_maintainer_edit=False)
    hosted.log_git_in("owner")
    machine.stops("push-rejected", "land", "--queue", env=hosted.env("reviewer"))
    assert "allow edits by maintainers" in hosted.comments(number)[0]
    hosted.call("PATCH", f"/pulls/{number}", "stranger", allow_maintainer_edit=True)
    assert states(machine.passes("land", "--queue", env=hosted.env("reviewer"))) == ["landed"]
    assert (machine.clone("reader") / "new.bin").read_text() == "new"


def test_commits_that_cannot_be_rebased_are_folded_and_keep_their_approval(gitea, local):
    hosted = Hosted(gitea, local, picky())
    hosted.allow("rebase")
    machine, env = local.clone("machine"), hosted.env("owner")
    hosted.offer("first", {"a.txt": "theirs\n"})
    machine.passes("land", "--queue", env=env)
    plain_on(local, "topic", {"a.txt": "mine\n"})
    local.commit({"b": ""})
    local.git("pull", "-q", "--no-rebase", "--no-edit", "-Xours", "origin", "main")
    hosted.offer("topic")
    assert states(machine.passes("land", "--queue", env=env)) == ["landed"]
    assert (machine.git("show", "origin/main:a.txt"), tip(local, "topic") in hosted.comments(2)[0]) == (
        "mine",
        True,
    )


def test_a_rebased_lot_keeps_its_revision_until_a_later_pass(gitea, local):
    hosted = Hosted(gitea, local, picky())
    hosted.allow("fast-forward-only")
    hosted.protect(checks=["ci"])
    hosted.check(hosted.offer("first", {"b": ""}), "success")
    local.git("switch", "-q", "--no-track", "-c", "topic", "origin/main")
    local.write({".lot/notes": "x"}).revise(".lot/")
    local.done({})
    hosted.check(
        hosted.enqueue(local.passes("land", "--review", env=hosted.env("author"))["pull_request"]), "success"
    )
    assert states(one_pass(hosted, local.clone("one"))) == ["landed"]
    hosted.check(2, "success")
    assert states(one_pass(hosted, local.clone("two"))) == ["landed"]


def test_a_fork_of_the_same_owner_gets_the_link_that_opens_its_pull_request(gitea, local):
    hosted = Hosted(gitea, local, picky())
    hosted.call("POST", "/forks", name=f"{hosted.name}-fork")
    hosted.log_git_in("owner")
    local.git("remote", "rename", "origin", "upstream")
    local.git("remote", "add", "origin", f"{gitea.url}/owner/{hosted.name}-fork.git")
    plain_on(local, "topic", {"only-in-the-fork": ""}, "upstream/main")
    answer = local.passes("land", "--review", env=hosted.env("owner"))
    assert ("by the link" in answer["notes"][-1], "only-in-the-fork" in gitea.page(answer["url"])) == (
        True,
        True,
    )
