"""Holds work to the versions of tests, scripts and linters' config that earlier lots replaced with no revision."""

import posixpath
import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec import Struct

from git_lot.gates.inputs import sees
from git_lot.judging.expected_values import with_expected_values
from git_lot.judging.policy import Policy
from git_lot.judging.recent_lots import fetch_releases, recently_edited, released_by
from git_lot.judging.replaced_versions import Step, StepFinder
from git_lot.ledger.memos import Memo
from git_lot.repo.history import patch
from git_lot.repo.repository import Repository
from git_lot.repo.tracing import traced
from git_lot.rules import comparison
from git_lot.rules.expected_values import may_hold_expected_values
from git_lot.rules.ids import TreeId
from git_lot.rules.judge import NAMED_AT_MOST, REVISE
from git_lot.rules.paths import protected_changes
from git_lot.rules.patterns import literal
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.protection import ProtectedPaths
from git_lot.rules.reports import Outcome, Selection
from git_lot.rules.results import GateResult, Judgement
from git_lot.rules.test_edits import replaced_tests
from git_lot.rules.trees import Change
from git_lot.runners.runner import Feature
from git_lot.scheduling.choosing import whole_files
from git_lot.scheduling.scheduler import Scheduler
from git_lot.scheduling.trial import Selections, Trial

_HAD_TESTS = Memo("had the tests", bool)
_EDITS_SHOWN, _EDIT_LINES = 3, 30


class OldVersion(Struct, frozen=True):
    """A file as it was before the step that replaced it."""

    path: str
    tests: Selections  # those that can tell it from its successor; none for the whole gate
    step: Step
    index: int  # of its step


class Failure(NamedTuple):
    version: OldVersion
    test: str | None  # None if the gate failed as a whole


def judge_older_versions(
    policy: Policy, scheduler: Scheduler, work: Trial, base: Trial | None, found: Judgement
) -> None:
    """Add a problem for each older version that the work breaks, and notes with the edits that replaced them."""
    repo, name = policy.repo, scheduler.name
    if not policy.protected[name].patterns():
        return
    for failures in broken_versions(policy, scheduler, work, base, found):
        for version, test in failures:
            path, author = version.path, _author_of(repo, version.step)
            message = f"'{test or name}' fails with '{path}' as it was before {author}"
            hint = f"fix the code, or if the new behaviour is intended: {REVISE} {shlex.quote(path)}"
            found.add(Problem(Code.ORIGINAL_TEST_FAILED, message, hint, name, test, path))
        versions = list(dict.fromkeys(failure.version for failure in failures))
        found.notes += [_note_on_edit(repo, version) for version in versions[:_EDITS_SHOWN]]


def _note_on_edit(repo: Repository, version: OldVersion) -> str:
    lines = patch(repo, version.step.before, version.step.after, version.path).splitlines()
    edit = [line for line in lines if line.startswith(("@@", " ", "-", "+"))][2:]
    shown = "".join(f"\n    {line[:200]}" for line in edit[:_EDIT_LINES])
    return f"'{version.path}' was edited by {_author_of(repo, version.step)}:{shown}"


def _author_of(repo: Repository, step: Step) -> str:
    if step.commit is None:
        return "the uncommitted change"
    commit = repo.objects.commit(step.commit)
    lot = f"the lot '{commit.trailers['Lot-Id']}', " if "Lot-Id" in commit.trailers else ""
    return f"{lot}{commit.oid[:7]} '{commit.subject}'"


def broken_versions(
    policy: Policy, scheduler: Scheduler, work: Trial, base: Trial | None, found: Judgement
) -> Iterator[list[Failure]]:
    """Yield the failures of older tests, then those of older scripts and tools' config. A manifest can hold both.

    Runs and notes are added to `found`.
    """
    if not policy.contract.remember:
        return
    name, originals = scheduler.name, policy.repo.objects.tree(policy.originals)
    edited = recently_edited(policy, partial(may_hold_expected_values, originals))
    run_base = partial(scheduler.whole, policy.originals, "base") if base else None
    policy, doubtful = with_expected_values(policy, name, policy.originals, [work], run_base, among=edited)

    def failures_of(protected: ProtectedPaths, test_files: list[str] | None) -> list[Failure]:
        with traced(f"older versions for {name}"):
            return _OlderVersions(policy, scheduler, work, protected, test_files, found).failures()

    tests, scripts = (policy.protected[name].of_kind(remembered=kind) for kind in (False, True))
    if tests.patterns():
        files = sorted({case.file for case in (base.cases if base else ()) if case.file} | tests.loaded.tests)
        yield failures_of(tests, files)
        if doubtful:  # Apart from the tests, since an older test must meet today's query.
            yield failures_of(ProtectedPaths((), tuple(map(literal, doubtful))), files)
    if scripts.patterns():
        yield failures_of(scripts, None)


class _OlderVersions:
    """Replays the older versions of one kind of protected file. `test_files` is None for scripts and config."""

    def __init__(
        self,
        policy: Policy,
        scheduler: Scheduler,
        work: Trial,
        protected: ProtectedPaths,
        test_files: list[str] | None,
        found: Judgement,
    ) -> None:
        self._policy, self._scheduler, self._name, self._found = policy, scheduler, scheduler.name, found
        self._repo, self._work, self._protected, self._test_files = policy.repo, work, protected, test_files
        self._results: list[GateResult] = []
        self._read_history()

    def _read_history(self) -> None:
        finder = StepFinder(self._policy, self._protected, self._test_files)
        is_workspace = self._scheduler.conditions.is_workspace
        self._landed: list[Step] = []
        try:
            self._landed = finder.landed()
        except LotError as error:
            if error.code is not Code.NOT_FOUND or not is_workspace:
                raise
            note = f"{error}, so older versions of the tests are left for the landing to run"
            self._found.notes.append(note)
        self._steps = self._landed + finder.unlanded(is_workspace)
        self._versions = [
            OldVersion(item.path, item.tests, step, index)
            for index, step in enumerate(self._steps)
            for item in step.replaced
        ]
        self._released = self._releases() if self._versions else {}

    def _releases(self) -> dict[str, int]:
        """Return, for each revised path, the index of the last step whose version of it is released."""
        lots = {
            index: self._repo.objects.commit(step.commit)
            for index, step in enumerate(self._landed)
            if step.commit and step.is_revised
        }
        released: dict[str, int] = {}
        for index, paths in zip(lots, released_by(self._policy, list(lots.values())), strict=True):
            released |= dict.fromkeys(paths, index)
        return released | dict.fromkeys(self._policy.revised, len(self._steps))

    def _is_released(self, path: str, index: int) -> bool:
        """Return True if a revision has released the version of the file from before that step."""
        return self._released.get(path, -1) >= index

    def failures(self) -> list[Failure]:
        """Return what the work breaks in the first replay that fails, and show the runs."""
        failures = self._first_failures()
        # A receipt that releases the version may be on the remote only. Few runs get as far as asking.
        landed = [version.step.commit for version, _ in failures if version.index < len(self._landed)]
        if landed and landed[0] and fetch_releases(self._policy, landed[0]):
            self._read_history()
            failures = self._first_failures()
        for result in self._results:
            if result.outcome == "pass" or failures:
                self._found.show(result)
        return failures

    def _first_failures(self) -> list[Failure]:
        inputs = self._policy.gates[self._name].inputs
        waiting = [item for item in self._versions if not self._is_released(item.path, item.index)]
        waiting = [item for item in waiting if sees(inputs, item.path)]
        while waiting:
            group = [item for item in waiting if self._can_share_run(waiting[0], item)]
            failures, has_loaded = self._replay(group)
            if failures:
                return failures
            # Old files that no longer load release nothing that came after them.
            settled = [item for item in group if has_loaded or item.index == group[0].index]
            waiting = [item for item in waiting if item not in settled]
        return []

    def _can_share_run(self, first: OldVersion, later: OldVersion) -> bool:
        """Return True if replaying `first` also covers the tests of `later`."""
        if later.index == first.index:
            return True
        path, tests = later.path, later.tests
        files = {selection.file for selection in tests}
        if any(self._is_released(file, first.index) for file in (path, *files)):
            return False
        for other in self._versions:
            is_between = first.index <= other.index < later.index and other.path not in files
            if is_between and files.intersection(selection.file for selection in other.tests):
                return False  # A helper of theirs changed meanwhile.
        needed = tests if path in files else (Selection(path), *tests)
        return all(self._had_already(first.step.before, later.step.before, item) for item in needed)

    def _had_already(self, earlier: TreeId, tree: TreeId, selection: Selection) -> bool:
        """Return True if the earlier tree had these tests as `tree` has them, or stricter."""
        new, old, file = self._repo.objects.tree(tree), self._repo.objects.tree(earlier), selection.file
        entries = [new.entry(file), old.entry(file)]
        if entries[0] == entries[1] or not (selection.names and all(entries)):
            return entries[0] == entries[1]

        def compare() -> bool:
            lacking = replaced_tests(new.read(file) or b"", old.read(file) or b"")
            return lacking is None or (bool(lacking) and set(lacking).isdisjoint(selection.names))

        return self._policy.ledger.recall_or_find(_HAD_TESTS, [entries, selection], compare)

    def _trees(self, first: OldVersion) -> tuple[TreeId, TreeId]:
        """Return the work and the base, each with the protected files as they were before the version's step."""
        policy = self._policy
        later = self._steps[min(first.index, len(self._landed)) :]
        paths = {path for step in later for path in step.paths if not self._is_released(path, first.index)}
        work = policy.tree
        # Old scripts meet today's tests, since old tests can't cover today's code.
        if self._test_files is not None:
            work = policy.with_originals(policy.protected_changes(policy.originals, [self._name]))
            # A revised file stays, and may need any that had been added by then, as a migration needs the last.
            before = policy.repo.objects.tree(first.step.before)
            until_revised = self._steps[first.index : max(self._released.values(), default=-1) + 1]
            paths -= {path for step in until_revised for path in step.paths if before.entry(path) is None}
        return self._as_before(first.step, work, paths), self._as_before(first.step, policy.originals, paths)

    def _as_before(self, step: Step, tree: TreeId, paths: set[str]) -> TreeId:
        """Return the tree, with what is protected in these files as it was before the step."""
        old, new = self._repo.objects.tree(step.before), self._repo.objects.tree(tree)
        changes = [Change(path, old.entry(path), new.entry(path)) for path in sorted(paths)]
        differing = [change for change in changes if change.old != change.new]
        return self._policy.with_originals(protected_changes(self._protected, differing, old, new), tree)

    def _replay(self, group: list[OldVersion]) -> tuple[list[Failure], bool]:
        """Return what the work breaks, and whether the old files could be run at all."""
        policy, scheduler, name = self._policy, self._scheduler, self._name
        work, base = self._trees(group[0])
        if policy.as_seen_by(name, work) == policy.as_seen_by(name, base):
            return [], True
        files = self._files_of(group, work)
        if files:
            now = scheduler.some(work, "replay", files, keeps_failure=True)
            ends_well = now.is_complete
        else:
            now = scheduler.whole(work, "replay")
            ends_well = now.succeeded
        if ends_well and not comparison.worse_cases(now.cases, self._work.cases):
            self._record(now, group, passed=True)
            return [], True
        # A test may fail or skip only for want of the others, on the base as with the work. So whole runs decide.
        before = scheduler.whole(base, "base")
        if files and not _misses_a_pass(now, before):
            return [], before.is_complete
        scheduler.stop_splitting()
        now = scheduler.whole(work, "replay")
        failures = _broken_by_work(group, before, now, is_of_tests=bool(files))
        if failures or now.succeeded:
            self._record(now, group, passed=not failures)
        return failures, before.is_complete

    def _files_of(self, group: list[OldVersion], tree: TreeId) -> Selections:
        """Return the whole files that hold the tests of these versions, or none for the whole gate."""
        suite = self._policy.suites[self._name]
        if not (suite.runners and all(version.tests for version in group)):
            return ()
        files = {selection.file for version in group for selection in version.tests}
        if suite.any_runner_has(Feature.RUNS_BY_FOLDER):
            folders, old = set(map(posixpath.dirname, files)), self._repo.objects.tree(tree)
            beside = (file for file in self._test_files or () if posixpath.dirname(file) in folders)
            files.update(filter(old.entry, beside))
        return whole_files(files)

    def _record(self, trial: Trial, group: list[OldVersion], *, passed: bool) -> None:
        commit = group[0].step.commit
        why = f"as before {commit[:7] if commit else 'this edit'}"
        self._results.append(trial.result(why, passed=passed))


def _misses_a_pass(short: Trial, before: Trial) -> bool:
    """Return True if a test of the short run's files passes in the base's whole run, and not in the short one."""
    files = {"", *short.files}  # A test with no file may be in any.
    owed = {case.id for case in before.cases if case.outcome is Outcome.PASSED and case.file in files}
    return not owed <= short.passed_ids


def _broken_by_work(
    group: list[OldVersion], before: Trial, now: Trial, *, is_of_tests: bool
) -> list[Failure]:
    """Return what passes `before` and not `now`, each with the versions that it was run for."""
    tests: Sequence[str | None] = comparison.broken_tests(before, now)[:NAMED_AT_MOST]
    # The exit status says nothing of old tests: they can't meet a coverage threshold, say.
    if is_of_tests:
        is_broken = before.has_no_failure and not now.is_complete
    else:
        is_broken = (before.succeeded and not now.succeeded) or (_ends_well(before) and not _ends_well(now))
    if is_broken and not tests:
        tests = [None]
    files = {case.id: case.file for case in before.cases}
    return [
        Failure(version, test)
        for test in tests
        for version in _to_blame(group, files.get(test or "", ""), test or "")
    ]


def _ends_well(run: Trial) -> bool:
    """Return True if the run is complete and has status 0, which with waivers it may despite failed tests."""
    return run.is_complete and not (run.exit_code or run.altered)


def _to_blame(group: list[OldVersion], file: str, test: str) -> list[OldVersion]:
    """Return the versions that this test of that file was run for, or all if that is not known."""
    chosen = [(item, one.names) for item in group for one in item.tests if one.file == file]
    named = [item for item, names in chosen if not names or any(name in test for name in names)]
    return named or [item for item, _ in chosen] or group
