"""Holding work to the versions of tests, scripts and linters' config that earlier lots replaced with no revision."""

import shlex
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from git_lot import __version__
from git_lot.gates.engine import Finished
from git_lot.gates.inputs import sees
from git_lot.judging.old_versions import History, Replaced, Step
from git_lot.judging.policy import Policy
from git_lot.judging.recent_lots import fetch_releases, released_by
from git_lot.judging.runs import GateRuns
from git_lot.judging.short_runs import merged
from git_lot.repo.history import patch
from git_lot.repo.tracing import traced
from git_lot.rules import comparison
from git_lot.rules.commits import Commit
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.judge import NAMED_AT_MOST, REVISE
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.protection import ProtectedPaths
from git_lot.rules.reports import Run, Selection
from git_lot.rules.test_edits import replaced_tests

_EDIT_LINES = 30


class OldVersion(Struct, frozen=True):
    replaced: Replaced
    step: Step
    index: int  # of its step


class Failure(Struct, frozen=True):
    version: OldVersion
    test: str | None  # None if the gate failed as a whole


def remembered(
    policy: Policy, runs: GateRuns, name: str, base: Run | None, notes: list[str]
) -> Iterator["Remembered"]:
    """The gate's tests, then its scripts and tools' config. A manifest can hold keys of both kinds."""
    if not policy.contract.remember:
        return
    tests, scripts = (policy.protected[name].of_kind(remembered=kind) for kind in (False, True))
    if tests.patterns():
        files = sorted({case.file for case in (base.cases if base else ()) if case.file} | tests.loaded.tests)
        yield Remembered(policy, runs, name, tests, files, notes)
    if scripts.patterns():
        yield Remembered(policy, runs, name, scripts, None, notes)


class Remembered:
    def __init__(
        self,
        policy: Policy,
        runs: GateRuns,
        name: str,
        protected: ProtectedPaths,
        test_files: list[str] | None,
        notes: list[str],
    ) -> None:
        self._policy, self._runs, self._name, self._notes = policy, runs, name, notes
        self._repo, self._protected, self._is_of_tests = policy.repo, protected, test_files is not None
        self._steps: list[Step] = []
        self._finished: dict[str, Finished] = {}
        self._landed = 0  # how many of the steps lie before the base
        self._test_files = test_files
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
            if error.code is not Code.NOT_FOUND or not self._runs.is_workspace:
                raise
            self._notes.append(f"{error}, so older versions of the tests are left for the landing to run")
        self._landed = len(self._steps)
        self._steps = self._steps + history.unlanded(policy, self._runs.is_workspace)

    def failures(self) -> list[Failure]:
        found = self._failures()
        # A receipt that releases the version may be on the remote only. Few runs get as far as asking.
        landed = [item.version.step.commit for item in found if item.version.index < self._landed]
        if landed and landed[0] and fetch_releases(self._policy, landed[0]):
            self._read_history()
            found = self._failures()
        for finished in self._finished.values():
            if finished.result.outcome == "pass" or found:
                self._runs.add_to_results(self._name, finished)
        return found

    def run_ahead(self) -> None:
        """Make the runs, for `problems` to find."""
        self._failures()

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
        """Whether the later version's tests stood just so, or stricter, in the tree before the first one's step."""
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
        if self._is_of_tests:
            work = policy.with_originals(policy.protected_changes(policy.originals, [self._name]))
        work, base = (
            policy.as_before(self._protected, tree, first.step.before, paths)
            for tree in (work, policy.originals)
        )
        return work, base

    def _replay(self, group: list[OldVersion], released: dict[str, int]) -> tuple[list[Failure], bool]:
        """(what the work breaks, whether the old files could be run at all)."""
        runs, name = self._runs, self._name
        work, base = self._trees(group, released)
        if runs.as_seen_by(name, work) == runs.as_seen_by(name, base):
            return [], True
        only = _selection(group) if self._policy.suites[name].runners else ()
        with traced(f"replay as before {group[0].step.commit}"):
            now = runs.probe(name, work, "replay", only)
        if now.run.succeeded or (only and now.run.has_no_failure):
            self._record(now, group, "pass")
            return [], True
        before = runs.probe(name, base, "base", only).run
        failures = _broken_by_work(group, before, now.run, is_short=bool(only))
        if failures:
            self._record(now, group, "fail")
        return failures, before.is_complete

    def _record(self, finished: Finished, group: list[OldVersion], outcome: str) -> None:
        commit = group[0].step.commit
        why = f"as before {commit[:7] if commit else 'this edit'}"
        self._finished[finished.result.run] = Finished(
            finished.run, replace(finished.result, outcome=outcome, why=why)
        )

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
            self._notes.append(
                f"'{version.replaced.path}' was edited by {self._author_of(version.step)}:{shown}"
            )

    def _author_of(self, step: Step) -> str:
        if step.commit is None:
            return "the uncommitted change"
        commit = self._repo.objects.commit(step.commit)
        lot = f"the lot '{commit.trailers['Lot-Id']}', " if "Lot-Id" in commit.trailers else ""
        return f"{lot}{commit.oid[:7]} '{commit.subject}'"


def _selection(group: list[OldVersion]) -> tuple[Selection, ...]:
    """Empty for the whole gate."""
    if not all(version.replaced.tests for version in group):
        return ()
    return merged(selection for version in group for selection in version.replaced.tests)


def _broken_by_work(group: list[OldVersion], before: Run, now: Run, *, is_short: bool) -> list[Failure]:
    tests: Sequence[str | None] = comparison.broken_tests(before, now)[:NAMED_AT_MOST]
    # A short run's exit status says nothing: it can't meet a coverage threshold, say.
    if is_short:
        is_broken = before.has_no_failure and not now.is_complete
    else:
        is_broken = before.succeeded or (_ends_well(before) and not _ends_well(now))
    if is_broken and not tests:
        tests = [None]
    files = {case.id: case.file for case in before.report.cases} if before.report else {}
    return [
        Failure(version, test)
        for test in tests
        for version in _to_blame(group, files.get(test or "", ""), test or "")
    ]


def _ends_well(run: Run) -> bool:
    """With waivers, a run may have failing tests and still end with status 0."""
    return run.is_complete and not (run.exit_code or run.altered)


def _to_blame(group: list[OldVersion], file: str, test: str) -> list[OldVersion]:
    """The versions that this test of that file was run for; all of them if that is not known."""
    chosen = [(item, one.names) for item in group for one in item.replaced.tests if one.file == file]
    named = [item for item, names in chosen if not names or any(name in test for name in names)]
    return named or [item for item, _ in chosen] or group
