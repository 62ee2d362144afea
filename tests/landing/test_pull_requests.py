"""`land --review` against a real Gitea."""

import re
from pathlib import Path

import pytest
from landing.gitea import Hosted
from landing.releasing import picky, plain_on, states, tip
from support import BROKEN_CALC, CALC, CALC_TESTS, PYTEST_PROJECT, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.needs(".tools/gitea")]

REASON = "@reviewer <b>see</b> #1 | [this](http://example.invalid) `x` <!-- git-lot: end -->"


def test_a_branch_gets_one_pull_request_whose_summary_follows_it(gitea, local, home):
    hosted, project = Hosted(gitea, local, PYTEST_PROJECT), local
    project.git("switch", "-q", "-c", "topic")
    first = project.commit({"tests/test_new.py": "def test_new():\n    pass\n"}, "Add a test")
    answer = project.passes("land", "--review")
    assert answer["url"] == f"{gitea.url}/owner/{hosted.name}/compare/main...topic?expand=1"
    assert hosted.call("GET", "/pulls") == []

    answer = project.passes("land", "--review", env=hosted.env("author"))
    pull = hosted.pull(1)
    assert (answer["pull_request"], answer["url"], pull["title"]) == (1, pull["html_url"], "Add a test")
    assert "`tests/test_new.py::test_new`" in pull["body"]
    assert "| test | passed | 3 passed |" in pull["body"]
    assert hosted.status(first) == [("git-lot", "success")]

    # The author's own words stay, also as a browser saves them. The token now comes from tea's login.
    hosted.call("PATCH", "/pulls/1", body=f"Before\n\n{pull['body']}\n\nAfter".replace("\n", "\r\n"))
    login = f"logins:\n- name: test\n  url: {gitea.url}/\n  token: {gitea.tokens['author']}\n"
    (home / ".config/tea").mkdir(parents=True)
    (home / ".config/tea/config.yml").write_text(login)
    project.write({"calc.py": BROKEN_CALC, "tests/test_calc.py": CALC_TESTS.replace("== 3", "== -1")})
    project.write({"quiet.py": "import os  # noqa\n"})
    assert project.revise("-m", REASON).exit_code == 0
    second = project.commit()
    project.git("push", "-q", "origin", "topic")
    wait_for(lambda: hosted.pull(1)["head"]["sha"] == second)
    hosted.enqueue(1)
    assert states(project.passes("land", "--review")) == ["pushed", "pushed"]
    body = hosted.pull(1)["body"]
    assert (body[:6], body[-5:], body.count("### git lot"), hosted.comments(1)) == ("Before", "After", 1, [])
    assert second[:10] in body
    assert "**New suppressions**\n\n- `quiet.py:1 (noqa)`" in body
    assert "**Tests edited**\n\n- `tests/test_calc.py`" in body
    page = gitea.page(pull["html_url"])
    (line,) = re.findall(r"<li>.*@reviewer.*</li>", page)
    assert "&lt;b&gt;see&lt;/b&gt; #1 | [this](http://example.invalid) `x`" in line
    assert "<a " not in line

    # Only an approval that came after the summary accepts its revision, and the forge's commit can be audited.
    machine = project.clone("machine")
    machine.stops("revision-unaccepted", "land", "--queue")
    hosted.approve(1)
    (landing,) = machine.passes("land", "--queue")["landings"]
    assert (landing["state"], [item["reason"] for item in landing["accepted"]]) == ("landed", [REASON])
    assert tip(machine, "origin/main^{tree}") == tip(project, "HEAD^{tree}")
    auditor = project.clone("auditor")
    auditor.passes("audit", f"{hosted.base}..origin/main")
    assert '"by":"reviewer","how":"review"' in auditor.git(
        "cat-file", "-p", f"refs/lots/remotes/origin/lot:{landing['commit'][:2]}/{landing['commit'][2:]}"
    )

    stored = [
        path
        for place in (project.root, machine.root, home.parent / "cache")
        for path in Path(place).rglob("*")
    ]
    assert not [
        path for path in stored if path.is_file() and gitea.tokens["author"].encode() in path.read_bytes()
    ]


def waive(project):
    status = project.lot("status")
    project.passes("waive", "-m", "Known", "--previous", status["binding"], "--tree", status["tree"])


def test_an_approval_does_not_accept_a_waiver_that_came_after_it(gitea, local):
    hosted = Hosted(gitea, local, PYTEST_PROJECT | {"calc.py": BROKEN_CALC})
    plain_on(local, "topic", {"b": ""})
    local.git("push", "-q", "origin", "topic")
    hosted.enqueue(hosted.open("topic"))
    waive(local)
    local.passes("land", "--review", env=hosted.env("author"))

    machine, env = local.clone("machine"), hosted.env("owner")
    machine.stops("revision-unaccepted", "land", "--queue", env=env)
    hosted.approve(1)
    assert states(machine.passes("land", "--queue", env=env)) == ["landed"]


def test_an_approval_accepts_a_waiver_that_the_work_no_longer_needs(gitea, local):
    hosted = Hosted(gitea, local, PYTEST_PROJECT | {"calc.py": BROKEN_CALC})
    local.git("switch", "-q", "-c", "topic")
    waive(local.write({"b": ""}))
    local.done({})
    local.commit({"calc.py": CALC}, "Fix it")
    local.passes("land", "--review", env=hosted.env("author"))
    hosted.enqueue(1)
    assert states(local.clone("machine").passes("land", "--queue", env=hosted.env("owner"))) == ["landed"]


def test_an_approval_accepts_a_revision_that_a_later_lot_takes_back(gitea, local):
    hosted = Hosted(gitea, local, picky())
    local.git("switch", "-q", "-c", "topic")
    for files in ({".lot/first": "x"}, {".lot/first": None, ".lot/second": "x"}):
        local.write(files).revise("-m", f"For {len(files)}", ".lot/")
        local.done({})
    local.passes("land", "--review", env=hosted.env("author"))
    hosted.enqueue(1)
    assert states(local.clone("machine").passes("land", "--queue", env=hosted.env("owner"))) == ["landed"]
