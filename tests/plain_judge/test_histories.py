"""Seeded histories of lots get the same verdicts from the product as from the plain judge.

LOT_JUDGED=500 pytest -n 6 tests/plain_judge     judges that many lots, or a few more
LOT_JUDGED=500 pytest tests/plain_judge -k seed17-     repeats one history
LOT_JUDGED=500 pytest tests/plain_judge -k story       tells the story of each feature with every runner
"""

import os
from random import Random

import pytest
from plain_judge.features import HIDING_THE_RUNNER, Feature, features_of
from plain_judge.history import History
from plain_judge.shop import Setting
from plain_judge.stories import choose_edits
from support import Project

pytestmark = pytest.mark.needs(".tools/node", "go", "node", "npm")

# The quick runners come up most. The cycles of runner, split and slowness share no factor, so all mixes occur.
RUNNERS = ["unittest", "pytest", "go", "jest", "unittest", "pytest", "unittest"]
# `make test` has a short history for each runner: its seed, and how many lots.
QUICK_SEEDS = {0: 5, 1: 3, 2: 3, 3: 3}
USUAL_LOTS = 60
# The stories that are told unless LOT_JUDGED asks for all.
USUAL_STORIES = {
    "unittest": [
        Feature.XARGS,
        Feature.BUILD,
        Feature.LOCKFILE,
        Feature.PROGRAM,
        Feature.SERVER,
        Feature.SPIES,
    ],
    "pytest": [Feature.MAKE_VARIABLE, Feature.PATH_SCAN, Feature.GOLDEN],
    "jest": [Feature.TRANSFORM, Feature.SPIES],
    "go": [Feature.FLOCK, Feature.HIDDEN_FILE],
}


def runner_of(seed):
    return RUNNERS[seed % len(RUNNERS)]


def feature_of(seed):
    if seed in QUICK_SEEDS or seed % 5 > 1:
        return None
    return Random(seed).choice(features_of(runner_of(seed)))


def is_split(seed):
    return seed % 2 == 1 and feature_of(seed) not in HIDING_THE_RUNNER


def is_slow(seed):
    return seed % 3 == 1


def lots_of(seed):
    return QUICK_SEEDS.get(seed, 8)


def name_of(seed):
    split = "split" if is_split(seed) else "whole"
    length = "long" if is_slow(seed) else "short"
    return f"seed{seed}-{runner_of(seed)}-{split}-{length}-{feature_of(seed) or 'plain'}"


def seeds():
    """Yield enough seeds for the number of lots that is wanted."""
    lots_left = int(os.environ.get("LOT_JUDGED", USUAL_LOTS))
    seed = 0
    while lots_left > 0:
        marks = [] if seed in QUICK_SEEDS else [pytest.mark.slow]
        yield pytest.param(seed, id=name_of(seed), marks=marks)
        lots_left -= lots_of(seed)
        seed += 1


def stories():
    for runner, usual in USUAL_STORIES.items():
        for feature in features_of(runner) if "LOT_JUDGED" in os.environ else usual:
            yield pytest.param(runner, feature, id=f"{runner}-{feature}", marks=pytest.mark.slow)


@pytest.fixture
def workspace(tmp_path):
    """An empty repository with a remote. With `project`, every seed but the first would be marked slow."""
    Project(tmp_path).git("init", "-q", "--bare", "remote.git")
    Project(tmp_path).git("clone", "-q", "remote.git", "workspace")
    return Project((tmp_path / "workspace").resolve())


@pytest.mark.parametrize("seed", list(seeds()))
def test_the_verdicts_agree(seed, workspace, world, tmp_path, request):
    random = Random(seed)
    # Some go without a database, since its use may keep a run from being reused.
    has_database = random.random() < 0.65
    setting = Setting(
        runner_of(seed),
        is_split(seed),
        is_slow(seed),
        depends_across_files=random.random() < 0.6,
        outside=tmp_path / "outside" if has_database else None,
        feature=feature_of(seed),
        world=world,
    )
    play(name_of(seed), setting, random, lots_of(seed), workspace, request)


@pytest.mark.needs("flock")
@pytest.mark.parametrize(("runner", "feature"), list(stories()))
def test_they_agree_on_the_story_of_a_feature(runner, feature, workspace, world, request):
    title = f"{runner}-{feature}"
    play(title, Setting(runner, feature=feature, world=world), Random(title), 2, workspace, request)


def play(title, setting, random, lots, workspace, request):
    sandbox = random.choice(["auto", "none"])
    workspace.git("config", "--global", "lot.sandbox", sandbox)
    if setting.runner == "go" and setting.feature is Feature.SERVER:
        workspace.run("go", "env", "-w", "CGO_ENABLED=0")  # or `net` would need a C compiler
    history = History(f"{title}, sandbox {sandbox}", setting, random, workspace)

    try:
        history.play(choose_edits(setting, random, lots))
    finally:
        agreed = {f"{setting.runner}: {name}": count for name, count in history.counts.items()}
        request.node.user_properties.append(("agreed", agreed))

    judged = sum(count for name, count in history.counts.items() if name.startswith("lot "))
    assert judged == lots
    assert 0 < history.counts["lot passes"] < judged
    # The only good lot may have come to land in a broken world.
    assert history.landed or history.counts["same tree in another world"]
