"""`doctor`: find by experiment why a gate fails that passes by hand."""

import json
import shlex
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import TypeVar

from git_lot.commands.context import Context
from git_lot.commands.run import require_permission, workspace_jobs
from git_lot.gates.engine import Engine
from git_lot.gates.experiments import Difference, Experiments, names
from git_lot.gates.job import Job
from git_lot.gates.variables import steers_a_runner
from git_lot.judging.workspace import Workspace
from git_lot.plans.verdicts import open_workspace
from git_lot.rules.patterns import literal
from git_lot.rules.problems import Code, LotError
from git_lot.rules.progress import Progress
from git_lot.rules.reports import BAD, Run, Selection
from git_lot.rules.results import collecting
from git_lot.rules.troubleshooting import Diagnosed, Diagnosis, Finding
from git_lot.runners.manifests import upwards
from git_lot.runners.skip_causes import names_asked_for

T = TypeVar("T")
# Given a gate's name and all that it may be given: returns whether to go on.
Confirm = Callable[[str, Sequence[Difference]], bool]
Failures = frozenset[str]  # the ids of the tests that failed; empty only for a pass
_KINDS = ("variable", "path", "no-ci", "no-sandbox")


def doctor(context: Context, gate: str | None, to: str | None, confirm: Confirm | None) -> Diagnosed:
    result = Diagnosed()
    with collecting(result), closing(Engine(*context)) as engine:
        workspace = open_workspace(*context, to)
        workspace.describe(result)
        result.has_contract = workspace.policy.has_contract
        for job in workspace_jobs(workspace, gate):
            with closing(Experiments(engine, job)) as experiments:
                search = _Search(experiments, workspace, context.progress, job.name)
                finding, causes = search.find(confirm)
            result.diagnoses.append(_diagnosis(workspace, job, finding, causes, search.runs))
    return result


def minimal(items: Sequence[T], suffices: Callable[[Sequence[T]], bool], likely: int = 0) -> list[T]:
    """Return some of the items that suffice together, none of them needless. Earlier ones are preferred.

    All of them must suffice, and none must not. Each item that is needed costs about log2(len(items)) calls,
    and fewer if it is among the first `likely`.
    """
    needed: list[T] = []
    while items:
        # The shortest start of the list that suffices ends with an item that is needed.
        too_few, enough = 0, len(items)
        while enough - too_few > 1:
            middle = likely if too_few < likely < enough else (too_few + enough) // 2
            if suffices([*needed, *items[:middle]]):
                enough = middle
            else:
                too_few = middle
        needed.append(items[enough - 1])
        items = items[: enough - 1]
        if suffices(needed):
            break
    return needed


class _Search:
    """Finds the differences from a run by hand that one gate needs in order to pass."""

    def __init__(self, experiments: Experiments, workspace: Workspace, progress: Progress, name: str) -> None:
        self._experiments, self._workspace = experiments, workspace
        self._progress, self._name = progress, name
        self._known: dict[tuple[frozenset[Difference], tuple[Selection, ...]], Failures | None] = {}
        self.runs = 0

    def find(self, confirm: Confirm | None) -> tuple[Finding, list[Difference]]:
        plain = self._run(())
        if plain.succeeded:
            return "passes", []
        differences = self._experiments.differences()
        if confirm and not confirm(self._name, differences):
            hint = "to look for yourself: git lot run --shell"
            raise LotError.of(Code.DECLINED, "no experiment was made", hint)
        start, least = self._best_start(differences, plain)
        if not start:
            return "unexplained", []
        causes = self._narrowed(start, least, plain)
        # A gate that passes now and then would seem to need whatever came first.
        again = _failures_of(self._run(()))
        self._known.clear()
        if _is_within(again, least) or not _is_within(self._failures(causes), least):
            return "flaky", []
        return ("partly-fixed" if least else "fixed"), causes

    def _asked_for(self, differences: list[Difference], plain: Run) -> list[Difference]:
        """Return the differences that the failed run seems to have asked for."""
        policy = self._workspace.policy
        asked = names_asked_for(policy.repo.objects.tree(policy.tree), plain)
        with_folders = {folder for name in asked for folder in upwards(name) if folder}
        return [item for item in differences if item.name in with_folders]

    def _best_start(self, differences: list[Difference], plain: Run) -> tuple[list[Difference], Failures]:
        """Return the first list with which the gate passes, or else the one that mends most, and what still fails."""
        likely = self._asked_for(differences, plain)
        everything = list(dict.fromkeys([*likely, *differences]))
        # One variable or file too many may break the gate in another way, so each kind is tried alone too.
        kinds = [[item for item in everything if item.kind == kind] for kind in _KINDS]
        best: list[Difference] = []
        least = _failures_of(plain)
        for given in filter(None, (likely, everything, *kinds)):
            failures = self._failures(given)
            if failures is not None and _is_better(failures, least, plain):
                best, least = given, failures
            if least == frozenset():
                break
        return best, least or frozenset()

    def _narrowed(self, start: list[Difference], least: Failures, plain: Run) -> list[Difference]:
        """Return the differences that are needed. Runs of just the failed files go first, since they are shorter."""

        def suffices(given: Sequence[Difference], only: tuple[Selection, ...] = ()) -> bool:
            return _is_within(self._failures(given, only), least)

        likely = len(self._asked_for(start, plain))
        files = _failed_files(plain)
        if files and len(start) > 2 and suffices(start, files):
            causes = minimal(start, partial(suffices, only=files), likely)
            if suffices(causes):
                return causes
        return minimal(start, suffices, likely)

    def _failures(self, given: Sequence[Difference], only: tuple[Selection, ...] = ()) -> Failures | None:
        key = frozenset(given), only
        if key not in self._known:
            try:
                run = self._run(given, only)
                # The exit status of a short run says nothing.
                self._known[key] = frozenset() if only and run.has_no_failure else _failures_of(run)
            except LotError as error:
                # What was added may be out of date, or break an install.
                if error.code not in (Code.ENVIRONMENT_STALE, Code.PREPARE_FAILED):
                    raise
                (self._workspace.repo.cache / "prepare.log").unlink(missing_ok=True)
                self._known[key] = None
        return self._known[key]

    def _run(self, given: Sequence[Difference], only: tuple[Selection, ...] = ()) -> Run:
        require_permission(self._workspace)
        self.runs += 1
        what = f"with {len(given)} of the differences" if given else "as it is"
        with self._progress.activity(f"{self._name}: run {self.runs}, {what}"):
            return self._experiments.run(given, only)


def _failures_of(run: Run) -> Failures | None:
    """Return the tests that failed, or None if the run failed and its tests do not tell how badly."""
    if run.succeeded:
        return frozenset()
    if run.report is None or not run.is_complete:
        return None
    return frozenset(case.id for case in run.report.cases if case.outcome in BAD) or None


def _failed_files(run: Run) -> tuple[Selection, ...]:
    """Return the files with failed tests, if they are all known and other files passed."""
    cases = run.report.cases if run.report and run.is_complete else ()
    failed = {case.file for case in cases if case.outcome in BAD}
    if "" in failed or failed == {case.file for case in cases}:
        return ()
    return tuple(Selection(file) for file in sorted(failed))


def _is_better(failures: Failures, least: Failures | None, plain: Run) -> bool:
    if least is not None:
        return failures < least
    # That the tests run to their end is a gain too, such as where an import needed a variable.
    return not failures or not plain.is_complete


def _is_within(failures: Failures | None, bound: Failures) -> bool:
    return failures is not None and failures <= bound


def _diagnosis(
    workspace: Workspace, job: Job, finding: Finding, causes: list[Difference], runs: int
) -> Diagnosis:
    variables, paths = names(causes, "variable"), names(causes, "path")
    found = Diagnosis(job.name, finding, runs, variables, paths)
    found.fails_with_ci = Difference("no-ci") in causes
    found.fails_in_sandbox = Difference("no-sandbox") in causes
    patterns = [literal(path) for path in paths]
    if variables:
        found.contract_lines["env"] = f"env = {json.dumps([*job.gate.env, *variables], ensure_ascii=False)}"
    if patterns:
        borrowed = [*workspace.policy.contract.borrow, *patterns]
        found.contract_lines["borrow"] = f"borrow = {json.dumps(borrowed, ensure_ascii=False)}"
    if any(map(steers_a_runner, variables)):  # Only the contract can let it in.
        return found
    found.commands += [f"git config --global --add lot.env {name}" for name in variables]
    found.commands += [f"git config --global --add lot.borrow {shlex.quote(item)}" for item in patterns]
    return found
