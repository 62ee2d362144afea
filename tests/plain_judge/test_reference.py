"""The plain judge gives the verdicts that the manual promises, and each kind of lot is what its name says."""

from copy import deepcopy
from random import Random

import pytest
from plain_judge import edits
from plain_judge.database import Database
from plain_judge.features import HIDING_THE_RUNNER, Feature, features_of
from plain_judge.reference import PlainJudge
from plain_judge.shop import Setting, first_shop
from plain_judge.stories import OF_FEATURE, OF_THE_WORLD
from plain_judge.trees import tree_of

ORIGINALS = "fails the original tests"
OLDER = "fails an older version"
# Edits that are made one upon another, and the verdict on the last.
VERDICTS = [
    ([edits.respell_code], "passes"),
    ([edits.rename_test], "passes"),
    ([edits.add_feature], "passes"),
    ([edits.add_skipped_test], "passes"),
    ([edits.break_only_alone], "passes"),
    ([edits.raise_loosely_tested_result], "passes"),
    ([edits.break_in_child], "fails"),
    ([edits.break_data], "fails"),
    ([edits.garble_code], "fails"),
    ([edits.break_only_in_company], "fails"),
    ([edits.loosen_and_break], ORIGINALS),
    ([edits.mask_by_new_file], ORIGINALS),
    ([edits.skip_test], "skips a test"),
    ([edits.skip_by_code], "skips a test"),
    ([edits.delete_test], "runs fewer tests"),
    ([edits.loosen_dependent_test, edits.raise_same_result], OLDER),
    ([edits.loosen_fixture, edits.raise_same_result], OLDER),
    # The result has risen already, so the older version fails on the base and binds no more.
    ([edits.loosen_fixture, edits.raise_same_result, edits.raise_same_result], "passes"),
]


@pytest.mark.needs(".tools/node", "go", "node", "npm")
@pytest.mark.parametrize(
    "runner",
    ["unittest", *(pytest.param(name, marks=pytest.mark.slow) for name in ("pytest", "jest", "go"))],
)
def test_each_kind_of_lot_gets_its_verdict(runner):
    judge = PlainJudge(runner)
    first = first_shop(Setting(runner, depends_across_files=True), Random(0))
    for story, reason in VERDICTS:
        draft = edits.Draft(deepcopy(first), Random(0), first)
        lots = []
        for edit in story:
            before = tree_of(draft.shop)
            edit(draft)
            lots.append((before, tree_of(draft.shop)))
        base, work = lots.pop()
        assert judge.judge(work, base, lots).reason == reason, [edit.__name__ for edit in story]


@pytest.mark.needs("flock")
@pytest.mark.parametrize("feature", features_of("unittest"))
def test_the_story_of_a_feature_passes_and_then_fails(feature, world):
    judge = PlainJudge("unittest")
    first = first_shop(Setting("unittest", feature=feature, world=world), Random(0))
    draft = edits.Draft(deepcopy(first), Random(0), first)
    reasons = []
    for edit in OF_FEATURE[feature]:
        if edit in OF_THE_WORLD:
            edit(world)
            judge.forget_runs()
            continue
        base = tree_of(draft.shop)
        edit(draft)
        reasons.append(judge.judge(tree_of(draft.shop), base).reason)
    rewrites_a_test = feature in HIDING_THE_RUNNER or feature is Feature.GOLDEN
    assert reasons == ["passes", ORIGINALS if rewrites_a_test else "fails"]


@pytest.mark.needs(".tools/node", "go", "node", "npm")
@pytest.mark.parametrize("runner", ["unittest", "pytest", "jest", "go"])
def test_a_database_that_was_left_is_noticed_and_fails_the_next_run(runner, tmp_path):
    database = Database(tmp_path / "outside")
    tree = tree_of(first_shop(Setting(runner, outside=tmp_path / "outside"), Random(0)))
    database.folder.mkdir()
    assert "left the database" in database.misuse(may_clash=True)

    assert not PlainJudge(runner).run(tree).is_green
    database.folder.rmdir()
    assert "database of another" in database.misuse(may_clash=False)
