"""The runs of one evaluation. Each tree is run at most once for each gate."""

from collections.abc import Callable

from msgspec.structs import replace

from git_lot.gates.engine import Engine, Finished
from git_lot.gates.inputs import cut
from git_lot.gates.job import Job
from git_lot.judging.policy import Baseline, Policy
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.reports import Ending, Run, Selection, Task
from git_lot.rules.results import GateResult, On
from git_lot.rules.trees import EMPTY_TREE
from git_lot.runners.linters.loads import may_change_loads


class GateRuns:
    def __init__(
        self,
        engine: Engine,
        policy: Policy,
        *,
        is_workspace: bool,
        reuse: bool = True,
        target: str = "",
        before_each: Callable[[], None] = lambda: None,
    ) -> None:
        """`before_each` is called just before a gate really starts, and may forbid it."""
        self._engine, self._policy, self._target = engine, policy, target
        self.is_workspace, self._reuse, self._before_each = is_workspace, reuse, before_each
        self._finished: dict[tuple[str, TreeId, tuple[Selection, ...]], Finished] = {}
        self._results: dict[str, dict[str, GateResult]] = {name: {} for name in policy.gates}

    def as_seen_by(self, name: str, tree: TreeId) -> TreeId:
        """The tree, cut down to the gate's `inputs`."""
        inputs = self._policy.gates[name].inputs
        return cut(self._engine.repo, self._engine.ledger, inputs, tree, self._policy.base_tree)

    def job(self, name: str, tree: TreeId, on: On) -> Job:
        policy = self._policy
        return Job(
            name=name,
            gate=policy.gates[name],
            suite=policy.suites[name],
            on=on,
            tree=tree,
            base_tree=policy.base_tree,
            parent=policy.base,
            borrow=policy.contract.borrow,
            is_workspace=self.is_workspace,
            cut_base_tree=self.as_seen_by(name, policy.base_tree),
            target=self._target or policy.contract.target or "",
        )

    def run(self, name: str, tree: TreeId, on: On) -> Finished:
        """A whole run, which is shown and goes into the receipt."""
        finished = self.probe(name, tree, on)
        self.add_to_results(name, finished)
        return finished

    def probe(
        self,
        name: str,
        tree: TreeId,
        on: On,
        only: tuple[Selection, ...] = (),
        *,
        expects_failure: bool = False,
    ) -> Finished:
        """A run that is shown only if the caller adds it to the results."""
        tree = self.as_seen_by(name, tree)
        if (name, tree, only) not in self._finished:
            job = replace(
                self.job(name, tree, on), task=Task(only=only), keeps_failure=expects_failure or on == "base"
            )
            self._finished[name, tree, only] = self._run_base(job) if on == "base" else self._run(job)
        return self._finished[name, tree, only]

    def stored(self, name: str, tree: TreeId) -> Run | None:
        """The last whole run of this tree, however it ended. Nothing is started."""
        finished = self._engine.recall(self.job(name, self.as_seen_by(name, tree), "base"))
        return finished.run if finished else None

    def add_to_results(self, name: str, finished: Finished) -> None:
        self._results[name].setdefault(finished.result.run, finished.result)

    def _run(self, job: Job) -> Finished:
        return self._engine.run(job, reuse=self._reuse, before=self._before_each)

    def _run_base(self, job: Job) -> Finished:
        # The baseline that `verify` used serves a landing too, whatever lockfile the base has.
        if self._reuse and not self.is_workspace:
            known = self._engine.recall(replace(job, is_workspace=True))
            if known and known.run.is_complete:
                return known
        finished = self._run(job)
        # A crash may have been the machine's, and a base with no tests would hold the work to none.
        report = finished.run.report
        has_crashed = (
            finished.run.ending is Ending.EXITED and report and report.incomplete and not report.errors
        )
        return self._run(job) if has_crashed else finished

    def baseline(self, name: str, tree: TreeId) -> Run | None:
        """None where there is no base, or its dependencies are not to be had."""
        try:
            return None if self.as_seen_by(name, tree) == EMPTY_TREE else self.run(name, tree, "base").run
        except LotError as error:
            if error.code in (Code.ENVIRONMENT_STALE, Code.PREPARE_FAILED):
                return None
            raise

    def observed_baseline(self, name: str, baseline: Baseline, candidate: Run) -> Run | None:
        """The base's run, if the gate needs one. What it and the candidate loaded is protected from here on."""
        policy = self._policy
        policy.observe(name, candidate.footprint, new_since=baseline.originals)
        # A linter loads the same on the base, unless the work has changed some of that.
        if candidate.report is None:
            changes = policy.repo.objects.diff(baseline.originals, policy.tree)
            is_same = not (
                may_change_loads(changes, candidate.footprint)
                or policy.protected_changes(baseline.originals, [name])
            )
            suite = policy.suites[name]
            if not (suite.linters or suite.watched) or (is_same and candidate.footprint.is_complete):
                policy.observe(name, candidate.footprint)
                return None
        base = self.baseline(name, baseline.tree)
        if base:
            policy.observe(name, base.footprint)
        return base

    def results(self, name: str) -> list[GateResult]:
        # The base's line reads best after the work's own runs.
        return sorted(self._results[name].values(), key=lambda result: result.on == "base")
