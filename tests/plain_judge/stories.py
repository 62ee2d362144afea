"""Chooses the edits of a history. A story is a few edits that belong together."""

from plain_judge import edits
from plain_judge.features import Feature

# Every history has a story of each of these two lists, so that it has both verdicts.
PASSING = [
    [edits.respell_code],
    [edits.edit_readme],
    [edits.add_feature],
    [edits.add_test],
    [edits.reformat_and_respell],
]
FAILING = [
    [edits.break_code, edits.mend],
    [edits.break_dependent_test, edits.mend],
    [edits.break_in_child],
    [edits.break_data],
    [edits.reformat_and_break, edits.mend],
    [edits.skip_by_code],
]
LOOSENING = [
    [edits.loosen, edits.raise_same_result],
    [edits.loosen_dependent_test, edits.raise_same_result],
    [edits.loosen_fixture, edits.raise_same_result],
    [edits.swap_test, edits.raise_same_result],
    [edits.loosen_and_break, edits.mend, edits.raise_same_result],
]
OTHERS = [
    [edits.break_code, edits.try_again],
    [edits.garble_code, edits.mend],
    [edits.raise_loosely_tested_result],
    [edits.raise_loosely_tested_result, edits.pin_on_target],
    [edits.change_untested_code],
    [edits.change_untested_code, edits.pin_on_target],
    [edits.starve_dependent_test],
    [edits.break_only_alone],
    [edits.break_only_alone, edits.respell_code],
    [edits.add_notes],
    [edits.loosen],
    [edits.tighten],
    [edits.reformat_tests],
    [edits.rename_test],
    [edits.add_failing_test],
    [edits.add_skipped_test],
    [edits.delete_test],
    [edits.delete_test_file],
    [edits.skip_test],
    [edits.change_code_and_tests],
    [edits.swap_test_and_break],
    [edits.break_target, edits.reformat_on_red, edits.repair_target],
]
# Whoever turns on `split` promises to bring none of these.
POLLUTING = [[edits.break_only_in_company], [edits.mask_by_new_file]]
# A history with a feature begins with its story: a lot that passes and warms the caches, and one that fails.
_HIDDEN_RUNNER = [edits.respell_code, edits.loosen_and_break]
_CHANGED_QUOTE = [edits.respell_code, edits.break_quote]
_CHANGED_WORLD = [edits.edit_readme, edits.break_world, edits.edit_readme, edits.mend_world]
OF_FEATURE = {
    Feature.MAKE_VARIABLE: _HIDDEN_RUNNER,
    Feature.FLOCK: _HIDDEN_RUNNER,
    Feature.XARGS: _HIDDEN_RUNNER,
    Feature.BUILD: _CHANGED_QUOTE,
    Feature.TRANSFORM: _CHANGED_QUOTE,
    Feature.LOCKFILE: [edits.lock_harmless_version, edits.lock_broken_version],
    Feature.PROGRAM: _CHANGED_WORLD,
    Feature.HIDDEN_FILE: _CHANGED_WORLD,
    Feature.SERVER: _CHANGED_WORLD,
    Feature.SPIES: _CHANGED_QUOTE,
    Feature.PATH_SCAN: [edits.edit_readme, edits.break_code],
    Feature.GOLDEN: [edits.change_code_and_readme, edits.break_code_and_golden_file],
}
OF_THE_WORLD = [edits.break_world, edits.mend_world]
NO_LOTS = [edits.break_target, edits.pin_on_target, *OF_THE_WORLD]
# What others commit to the target while a lot waits.
PLAIN_COMMITS = [
    edits.add_notes,
    edits.respell_code,
    edits.pin_loose_result,
    edits.change_code_and_tests,
]


def count_lots(stories):
    return sum(edit not in NO_LOTS for story in stories for edit in story)


def choose_edits(setting, random, lots):
    """Return the edits of a history with this many lots, which is at least three, or two with a feature."""
    feature = setting.feature
    stories = [OF_FEATURE[feature]] if feature else [random.choice(PASSING), random.choice(FAILING)]
    others = OTHERS if setting.is_split else OTHERS + POLLUTING
    while count_lots(stories) < lots:
        story = random.choice(LOOSENING if random.random() < 0.2 else others)
        if count_lots([*stories, story]) <= lots:
            stories.append(story)
    return [edit for story in stories for edit in story]
