"""Checks that a changed harness can still report a failure, by adding tests that must fail to a test file.

No such tests can be added for CTest, nor on the JVM to a file that is not Java.
"""

import posixpath
from collections.abc import Iterator, Sequence

from git_lot.judging.policy import Policy
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.judge import REVISE
from git_lot.rules.problems import Code, Problem
from git_lot.rules.reports import BAD, RAN, Outcome, Selection
from git_lot.rules.trees import FILE, Entry
from git_lot.runners.ecosystems import runners_with
from git_lot.runners.runner import AddsFailingTests
from git_lot.scheduling.scheduler import Scheduler
from git_lot.scheduling.trial import Trial

_MOST_FILES = 10
Outcomes = dict[tuple[str, str], Outcome]  # by file and id


def harness_problems(policy: Policy, scheduler: Scheduler, work: Trial) -> Iterator[Problem]:
    """Yield a problem if the work's harness hides a failure that the original one reports."""
    name = scheduler.name
    changes, protected = policy.protected_changes(policy.originals, [name]), policy.protected[name]
    harness = [change.path for change in changes if change.is_edit and protected.is_harness(change.path)]
    if not harness or work.report is None:
        return
    files = _nearest_tests(policy, name, harness, work)
    if not files:
        return
    now = _outcomes(policy, scheduler, policy.tree, files)
    if {file for file, _ in now} >= set(files) and set(now.values()) <= BAD:
        return
    before = _outcomes(policy, scheduler, policy.with_originals(changes), files)
    if hidden := _hidden_failures(before, now):
        changed = f"'{harness[0]}'" + (f" and {len(harness) - 1} more" if len(harness) > 1 else "")
        message = f"{changed} changed, and '{name}' no longer reports a test that fails in '{hidden[0][0]}'"
        hint = f"put back what hides failures, or if that is intended: {REVISE}"
        yield Problem(Code.TESTS_INCOMPLETE, message, hint, name, path=harness[0])


def _hidden_failures(before: Outcomes, now: Outcomes) -> list[tuple[str, str]]:
    hidden = [test for test, outcome in before.items() if outcome in BAD and now.get(test) not in BAD]
    passed = [test for test, outcome in now.items() if outcome is Outcome.PASSED and test not in before]
    return hidden + passed


def _word(policy: Policy) -> str:
    """Return the word that names the added tests. A harness can't know it, and so can't treat them apart."""
    return "t" + digest(policy.tree)[:10]


def _with_failing_tests(policy: Policy, name: str, tree: TreeId, file: str) -> bytes | None:
    """Return the tree's file, or else the work's, with failing tests added, if a runner can add them."""
    objects = policy.repo.objects
    content = objects.tree(tree).read(file) or objects.tree(policy.tree).read(file)
    runners = runners_with(AddsFailingTests, policy.suites[name].runners)
    attempts = (runner.with_failing_tests(file, content, _word(policy)) for runner in runners if content)
    return next(filter(None, attempts), None)


def _nearest_tests(policy: Policy, name: str, harness: Sequence[str], work: Trial) -> list[str]:
    """Return a test file close to each harness file, since that may act only on the tests below it."""
    with_tests = {case.file for case in work.cases if case.file and case.outcome in RAN}
    files = sorted(with_tests) or work.footprint.tests
    chosen = []
    for directory in list(dict.fromkeys(map(posixpath.dirname, harness)))[:_MOST_FILES]:
        nearest = sorted(files, key=lambda file: -len(posixpath.commonpath([file.lstrip("/"), directory])))
        usable = (file for file in nearest if _with_failing_tests(policy, name, policy.tree, file))
        chosen.append(next(usable, ""))
    return sorted(set(filter(None, chosen)))


def _outcomes(policy: Policy, scheduler: Scheduler, tree: TreeId, files: Sequence[str]) -> Outcomes:
    """Run the tree with failing tests added to these files, and return how those ended."""
    name, objects, word = scheduler.name, policy.repo.objects, _word(policy)
    contents = {file: _with_failing_tests(policy, name, tree, file) for file in files}
    entries = {
        file: Entry(FILE, objects.write_blob(content)) for file, content in contents.items() if content
    }
    only = tuple(Selection(file, (word,)) for file in entries)
    cases = scheduler.some(objects.edit(tree, entries), "replay", only, keeps_failure=True).cases
    return {(case.file or files[0], case.id): case.outcome for case in cases if word in case.id.lower()}
