"""Holds work to the versions of tests, scripts and linters' config that earlier lots replaced with no revision."""

import posixpath
import shlex
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct

from git_lot import __version__
from git_lot.gates.inputs import sees
from git_lot.judging.expected_values import read_by_tests, with_fixtures
from git_lot.judging.policy import Policy
from git_lot.judging.recent_lots import fetch_releases, recently_edited, released_by
from git_lot.judging.replaced_versions import History, Replaced, Step
from git_lot.repo.history import patch
from git_lot.repo.tracing import traced
from git_lot.rules import comparison
from git_lot.rules.commits import Commit
from git_lot.rules.digests import digest
from git_lot.rules.expected_values import may_hold_expected_values
from git_lot.rules.ids import TreeId
from git_lot.rules.judge import NAMED_AT_MOST, REVISE
from git_lot.rules.patterns import literal
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.protection import ProtectedPaths
from git_lot.rules.reports import Outcome, Selection
from git_lot.rules.results import GateResult, Judgement
from git_lot.rules.test_edits import replaced_tests
from git_lot.runners.ecosystems import runner_named
from git_lot.runners.runner import Feature
from git_lot.scheduling.scheduler import Files, Scheduler
from git_lot.scheduling.trial import Trial

_EDIT_LINES = 30


class OldVersion(Struct, frozen=True):
    replaced: Replaced
    step: Step
    index: int  # of its step


class Failure(Struct, frozen=True):
    version: OldVersion
    test: str | None  # None if the gate failed as a whole


def older_versions(
    policy: Policy, scheduler: Scheduler, work: Trial, base: Trial | None, found: Judgement
) -> Iterator["OlderVersions"]:
    """Yield those of the gate's tests, then those of its scripts and tools' config. A manifest can hold both."""
    if not policy.contract.remember:
        return
    name = scheduler.name
    edited = recently_edited(
        policy, partial(may_hold_expected_values, policy.repo.objects.tree(policy.originals))
    )
    run_base = partial(scheduler.whole, policy.originals, "base") if base else None
    expected = read_by_tests(policy, name, policy.originals, edited, [work], run_base)
    policy = with_fixtures(policy, name, expected.fixtures)
    tests, scripts = (policy.protected[name].of_kind(remembered=kind) for kind in (False, True))
    if tests.patterns():
        files = sorted({case.file for case in (base.cases if base else ()) if case.file} | tests.loaded.tests)
        yield OlderVersions(policy, scheduler, work, tests, files, found)
        if expected.doubtful:  # Apart from the tests, since an older test must meet today's query.
            doubtful = ProtectedPaths((), tuple(map(literal, expected.doubtful)))
            yield OlderVersions(policy, scheduler, work, doubtful, files, found)
    if scripts.patterns():
        yield OlderVersions(policy, scheduler, work, scripts, None, found)


class OlderVersions:
    def __init__(
        self,
        policy: Policy,
        scheduler: Scheduler,
        work: Trial,
        protected: ProtectedPaths,
        test_files: list[str] | None,
        found: Judgement,
    ) -> None:
        """`test_files` is None for scripts and config. Runs and notes are added to `found`."""
        self._policy, self._scheduler, self._name, self._found = policy, scheduler, scheduler.name, found
        self._repo, self._work, self._protected, self._test_files = policy.repo, work, protected, test_files
        self._steps: list[Step] = []
        self._results: list[GateResult] = []
        self._landed = 0  # how many of the steps lie before the base
        self._read_history()

    def _read_history(self) -> None:
        test_files, self._steps = self._test_files, []
        policy, protected, base = self._policy, self._protected, self._policy.base
        history, count = History(policy, protected, test_files), policy.contract.remember
        key = digest([__version__, base, count, protected.patterns(), protected.loaded.listed(), test_files])
        try:
            if base:
                self._steps = policy.ledger.memo(
                    f"steps {key} {policy.receipts.notes}", list[Step], lambda: history.landed(base, count)
                )
        except LotError as error:
            if error.code is not Code.NOT_FOUND or not self._scheduler.conditions.is_workspace:
                raise
            self._found.notes.append(
                f"{error}, so older versions of the tests are left for the landing to run"
            )
        self._landed = len(self._steps)
        self._steps = self._steps + history.unlanded(policy, self._scheduler.conditions.is_workspace)

    def failures(self) -> list[Failure]:
        found = self._failures()
        # A receipt that releases the version may be on the remote only. Few runs get as far as asking.
        landed = [item.version.step.commit for item in found if item.version.index < self._landed]
        if landed and landed[0] and fetch_releases(self._policy, landed[0]):
            self._read_history()
            found = self._failures()
        for result in self._results:
            if result.outcome == "pass" or found:
                self._found.show(result)
        return found

    def _revised_lots(self) -> dict[int, Commit]:
        steps = enumerate(self._steps[: self._landed])
        return {
            index: self._repo.objects.commit(step.commit)
            for index, step in steps
            if step.commit and step.is_revised
        }

    def _releases(self) -> dict[str, int]:
        """For each revised path, the last step whose versions of it are released."""
        released: dict[str, int] = {}
        lots = self._revised_lots()
        for index, paths in zip(lots, released_by(self._policy, list(lots.values())), strict=True):
            released |= dict.fromkeys(paths, index)
        return released | dict.fromkeys(self._policy.revised, len(self._steps))

    def _versions(self) -> list[OldVersion]:
        return [
            OldVersion(item, step, index) for index, step in enumerate(self._steps) for item in step.replaced
        ]

    def _failures(self) -> list[Failure]:
        inputs, versions = self._policy.gates[self._name].inputs, self._versions()
        released = self._releases() if versions else {}
        waiting = [
            version
            for version in versions
            if released.get(version.replaced.path, -1) < version.index and sees(inputs, version.replaced.path)
        ]
        while waiting:
            group = [item for item in waiting if self._can_share_run(waiting[0], item, versions, released)]
            found, has_loaded = self._replay(group, released)
            if found:
                return found
            # Old files that no longer load release nothing that came after them.
            settled = [item for item in group if has_loaded or item.index == group[0].index]
            waiting = [item for item in waiting if item not in settled]
        return []

    def _can_share_run(
        self, first: OldVersion, later: OldVersion, versions: list[OldVersion], released: dict[str, int]
    ) -> bool:
        """Return True if replaying `first` also covers the tests of `later`."""
        if later.index == first.index:
            return True
        path, tests = later.replaced.path, later.replaced.tests
        files = {selection.file for selection in tests}
        if any(released.get(file, -1) >= first.index for file in (path, *files)):
            return False
        for other in versions:
            is_between = first.index <= other.index < later.index and other.replaced.path not in files
            if is_between and files.intersection(selection.file for selection in other.replaced.tests):
                return False  # A helper of theirs changed meanwhile.
        needed = tests if path in files else (Selection(path), *tests)
        return all(self._had_already(first.step.before, later.step.before, item) for item in needed)

    def _had_already(self, earlier: TreeId, tree: TreeId, selection: Selection) -> bool:
        trees, file = (self._repo.objects.tree(tree), self._repo.objects.tree(earlier)), selection.file
        entries = [item.entry(file) for item in trees]
        if entries[0] == entries[1] or not (selection.names and all(entries)):
            return entries[0] == entries[1]

        def compare() -> bool:
            lacking = replaced_tests(trees[0].read(file) or b"", trees[1].read(file) or b"")
            return lacking is None or (bool(lacking) and set(lacking).isdisjoint(selection.names))

        return self._policy.ledger.memo(f"had {digest([__version__, entries, selection])}", bool, compare)

    def _trees(self, group: list[OldVersion], released: dict[str, int]) -> tuple[TreeId, TreeId]:
        """The candidate and the base, each with the protected files as they were before its first step."""
        policy, first = self._policy, group[0]
        later = self._steps[min(first.index, self._landed) :]
        paths = {path for step in later for path in step.paths if released.get(path, -1) < first.index}
        work = policy.tree
        # Old scripts meet today's tests, since old tests can't cover today's code.
        if self._test_files is not None:
            work = policy.with_originals(policy.protected_changes(policy.originals, [self._name]))
            # A revised file stays, and may need any that had been added by then, as a migration needs the last.
            before = policy.repo.objects.tree(first.step.before)
            until_revised = self._steps[first.index : max(released.values(), default=-1) + 1]
            paths -= {path for step in until_revised for path in step.paths if before.entry(path) is None}
        work, base = (
            policy.as_before(self._protected, tree, first.step.before, paths)
            for tree in (work, policy.originals)
        )
        return work, base

    def _replay(self, group: list[OldVersion], released: dict[str, int]) -> tuple[list[Failure], bool]:
        """Return what the work breaks, and whether the old files could be run at all."""
        policy, scheduler, name = self._policy, self._scheduler, self._name
        work, base = self._trees(group, released)
        if policy.as_seen_by(name, work) == policy.as_seen_by(name, base):
            return [], True
        files = self._files_of(group, work)
        short = scheduler.some(work, "replay", files, keeps_failure=True) if files else None
        now = short or scheduler.whole(work, "replay")
        ends_well = now.is_complete if files else now.succeeded
        if ends_well and not comparison.worse_cases(now.cases, self._work.cases):
            self._record(now, group, passed=True)
            return [], True
        # A test may fail or skip only for want of the others, on the base as with the work. So whole runs decide.
        before = scheduler.whole(base, "base")
        if files and not _misses_a_pass(now, before):
            return [], before.is_complete
        now = scheduler.whole(work, "replay", may_split=False)
        failures = _broken_by_work(group, before, now, is_of_tests=bool(files))
        if failures or now.succeeded:
            self._record(now, group, passed=not failures)
        return failures, before.is_complete

    def _files_of(self, group: list[OldVersion], tree: TreeId) -> Files:
        """Return the whole files that hold the tests of these versions, or none for the whole gate."""
        runners = self._policy.suites[self._name].runners
        if not (runners and all(version.replaced.tests for version in group)):
            return ()
        files = {selection.file for version in group for selection in version.replaced.tests}
        if any(Feature.RUNS_BY_FOLDER in runner_named(name).features for name in runners):
            folders, old = set(map(posixpath.dirname, files)), self._repo.objects.tree(tree)
            beside = (file for file in self._test_files or () if posixpath.dirname(file) in folders)
            files.update(filter(old.entry, beside))
        return tuple(map(Selection, sorted(files)))

    def _record(self, trial: Trial, group: list[OldVersion], *, passed: bool) -> None:
        commit = group[0].step.commit
        why = f"as before {commit[:7] if commit else 'this edit'}"
        self._results.append(trial.result(why, passed=passed))

    def problems(self) -> Iterator[Problem]:
        """Adds a note with each edit that is to blame."""
        with traced(f"older versions for {self._name}"):
            failures = self.failures()
        for failure in failures:
            path, step = failure.version.replaced.path, failure.version.step
            subject = f"'{failure.test}'" if failure.test else f"'{self._name}'"
            message = f"{subject} fails with '{path}' as it was before {self._author_of(step)}"
            hint = f"fix the code, or if the new behaviour is intended: {REVISE} {shlex.quote(path)}"
            yield Problem(Code.ORIGINAL_TEST_FAILED, message, hint, self._name, failure.test, path)
        for version in list(dict.fromkeys(failure.version for failure in failures))[:3]:
            lines = patch(
                self._repo, version.step.before, version.step.after, version.replaced.path
            ).splitlines()
            edit = [line for line in lines if line.startswith(("@@", " ", "-", "+"))][2:]
            shown = "".join(f"\n    {line[:200]}" for line in edit[:_EDIT_LINES])
            self._found.notes.append(
                f"'{version.replaced.path}' was edited by {self._author_of(version.step)}:{shown}"
            )

    def _author_of(self, step: Step) -> str:
        if step.commit is None:
            return "the uncommitted change"
        commit = self._repo.objects.commit(step.commit)
        lot = f"the lot '{commit.trailers['Lot-Id']}', " if "Lot-Id" in commit.trailers else ""
        return f"{lot}{commit.oid[:7]} '{commit.subject}'"


def _misses_a_pass(short: Trial, before: Trial) -> bool:
    """Return True if a test of the short run's files passes in the base's whole run, and not in the short one."""
    passed = {case.id for case in short.cases if case.outcome is Outcome.PASSED}
    owed = [
        case for case in before.cases if case.outcome is Outcome.PASSED and case.file in ("", *short.files)
    ]
    return any(case.id not in passed for case in owed)


def _broken_by_work(
    group: list[OldVersion], before: Trial, now: Trial, *, is_of_tests: bool
) -> list[Failure]:
    tests: Sequence[str | None] = comparison.broken_tests(before, now)[:NAMED_AT_MOST]
    # The exit status says nothing of old tests: they can't meet a coverage threshold, say.
    if is_of_tests:
        is_broken = before.has_no_failure and not now.is_complete
    else:
        is_broken = (before.succeeded and not now.succeeded) or (_ends_well(before) and not _ends_well(now))
    if is_broken and not tests:
        tests = [None]
    files = {case.id: case.file for case in before.report.cases} if before.report else {}
    return [
        Failure(version, test)
        for test in tests
        for version in _to_blame(group, files.get(test or "", ""), test or "")
    ]


def _ends_well(run: Trial) -> bool:
    """With waivers, a run may have failing tests and still end with status 0."""
    return run.is_complete and not (run.exit_code or run.altered)


def _to_blame(group: list[OldVersion], file: str, test: str) -> list[OldVersion]:
    """The versions that this test of that file was run for; all of them if that is not known."""
    chosen = [(item, one.names) for item in group for one in item.replaced.tests if one.file == file]
    named = [item for item, names in chosen if not names or any(name in test for name in names)]
    return named or [item for item, _ in chosen] or group
