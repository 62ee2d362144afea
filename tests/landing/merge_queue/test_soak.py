"""Seeded pull requests of every kind, through two queues that are killed at random, behind a faulty proxy.

`LOT_SOAKED=200 pytest -s tests/landing/merge_queue/test_soak.py` spreads that many over all the settings.
"""

import os
import random
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice, product

import pytest
from landing.gitea import STYLES, Hosted, impatient_queue
from landing.proxy import proxy_for
from landing.releasing import lot_on, plain_on, tip
from support import gated

pytestmark = [pytest.mark.slow, pytest.mark.needs(".tools/gitea")]

SOAKED = int(os.environ.get("LOT_SOAKED", "0"))
SETTINGS = list(product(STYLES, (False, True))) if SOAKED else [("squash", True)]
FAULTS = ("lose the request", "lose the reply", "delay the reply", "hang up, then carry it out")
# With how many pull requests each takes.
KINDS = {"failing": 1, "conflicting": 1, "pushed": 1, "stacked": 2, "reverted": 3, "lots": 1, "good": 1}


class Team:
    """Opens the pull requests, and knows how each must end."""

    def __init__(self, hosted, chance):
        self.hosted, self.project, self.chance = hosted, hosted.project, chance
        self.good, self.told, self.files, self.edits, self.to_revert = [], {}, {}, Counter(), []

    def open(self, name, base="main"):
        self.project.git("push", "-q", "origin", name)
        return self.hosted.enqueue(self.hosted.open(name, base=base))

    def add_good(self, name, files, start="origin/main", base="main"):
        plain_on(self.project, name, files, start)
        self.expect(self.open(name, base), files)

    def expect(self, number, files):
        self.good.append(number)
        self.files |= files
        self.edits.update(files.keys())

    def add(self, kind, name):
        project = self.project
        if kind == "failing":
            plain_on(project, name, {"bad": name})
            self.told[self.open(name)] = "exit-status"
        elif kind == "conflicting":
            plain_on(project, name, {"a.txt": name}, self.hosted.base)
            self.told[self.open(name)] = "conflict"
        elif kind == "pushed":
            plain_on(project, name, {name: "approved"})
            self.told[self.open(name)] = "has approved its head"
            project.commit({name: "never read"})
            project.git("push", "-q", "origin", name)
        elif kind == "lots":
            lot_on(project, name, {f"{name}-a": name}, {f"{name}-b": name})
            project.passes("land", "--review")
            self.expect(self.open(name), {f"{name}-a": name, f"{name}-b": name})
        else:
            self.add_good(name, {name: "parent"})
        if kind == "stacked":
            self.add_good(f"{name}-child", {name: "child"}, name, self.chance.choice(("main", name)))
        if kind == "reverted":
            self.to_revert.append(name)

    def is_done(self):
        if not set(self.hosted.open_numbers()).isdisjoint(self.good):
            return False
        said = {
            number: [self.hosted.queue_says(number), *self.hosted.comments(number)] for number in self.told
        }
        return all(why in " ".join(said[number]) for number, why in self.told.items())


def run_until(is_done, machine, env, chance, counts):
    deadline = time.monotonic() + 600
    while not is_done():
        assert time.monotonic() < deadline, "the queue has stalled"
        with impatient_queue(machine, "--jobs", str(chance.choice((1, 3))), env=env) as process:
            try:
                output, errors = process.communicate(timeout=chance.choice((None, chance.uniform(1, 15))))
                assert "[internal]" not in errors, errors
                assert "[evidence-mismatch]" not in errors, output + errors
                counts["passes"] += 1
            except subprocess.TimeoutExpired:
                process.kill()
                counts["kills"] += 1


@pytest.mark.parametrize(("style", "up_to_date"), SETTINGS)
def test_each_good_one_merges_once_and_each_other_is_told_why(gitea, local, tmp_path, style, up_to_date):
    chance, counts, passed = random.Random(f"{style} {up_to_date}"), Counter(), tmp_path / "passed"
    gate = f"cat * >/dev/null; test ! -e bad && git write-tree >>{passed}"
    hosted = Hosted(gitea, local, gated(gate))
    team = Team(hosted, chance)
    hosted.allow(style)
    hosted.protect(block_on_outdated_branch=up_to_date, checks=["git-lot/queue"])
    team.add_good("first", {"a.txt": "two\n"})
    local.clone("opener").passes("land", "--queue", env=hosted.env("owner"))
    local.git("fetch", "-q")

    kinds, room = [], SOAKED // len(SETTINGS) - 1 if SOAKED else 10
    for kind in islice(cycle(KINDS), 100):
        if KINDS[kind] <= room:
            kinds.append(kind)
            room -= KINDS[kind]
    chance.shuffle(kinds)
    for number, kind in enumerate(kinds):
        team.add(kind, f"{kind}-{number}")

    def fault(verb, path):
        if chance.random() < (0.25 if path.endswith("/merge") else 0.01):
            counts["faults"] += 1
            return chance.choice(FAULTS)
        return None

    machines = [local.clone("one"), local.clone("two")]
    with proxy_for(gitea.url, fault) as url, ThreadPoolExecutor(2) as pool:
        envs = [hosted.route_through(url, machine) for machine in machines]

        def soak():
            pairs = zip(machines, envs, strict=True)
            for run in [pool.submit(run_until, team.is_done, *pair, chance, counts) for pair in pairs]:
                run.result()
            local.git("fetch", "-q", "origin")

        soak()
        for name in team.to_revert:
            team.add_good(f"{name}-undone", {name: None})
        soak()
        for name in team.to_revert:
            team.add_good(f"{name}-child", {f"{name}-child": "child"}, name)
        soak()
    local.clone("last").lot("land", "--queue", env=hosted.env("owner"))

    assert [number for number in team.good if not hosted.pull(number)["merged"]] == []
    assert sorted(hosted.open_numbers()) == sorted(team.told)
    assert local.git("ls-remote", "origin", "refs/lots/*", "refs/heads/lot-merging/*") == ""
    commits = f"{hosted.base}..origin/main"
    files = {name: content for name, content in team.files.items() if content}
    assert set(local.git("diff", "--name-only", commits).split()) == set(files)
    assert {name: local.run("git", "show", f"origin/main:{name}").stdout for name in files} == files
    edited = local.git("log", "--first-parent", "--name-only", "--format=", commits).split()
    assert Counter(edited) == team.edits
    assert set(local.git("log", "--first-parent", "--format=%T", commits).split()) <= set(
        passed.read_text().split()
    )
    audited = local.clone("auditor").passes("audit", f"{hosted.base}..{tip(local, 'origin/main')}")["commits"]
    assert {row["pull_request"] for row in audited} == set(team.good)
    print(f"\n{style}, {up_to_date=}: {len(team.good)} merged, {len(team.told)} told, {dict(counts)}")
