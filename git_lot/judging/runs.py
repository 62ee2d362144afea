"""The runs of one evaluation. A tree is run once for each gate and task, unless the caller starts it again."""

from collections.abc import Callable, Collection, Sequence
from copy import copy

from msgspec.structs import replace

from git_lot.gates.engine import Engine, Finished
from git_lot.gates.inputs import cut
from git_lot.gates.job import Job, Watch
from git_lot.judging.policy import Policy
from git_lot.rules.attempts import Attempt
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.reports import Case, Ending, Run, Selection, Task
from git_lot.rules.results import GateResult, On


class GateRuns:
    def __init__(
        self,
        engine: Engine,
        policy: Policy,
        *,
        is_workspace: bool,
        reuse: bool = True,
        is_staged: bool = False,
        is_crowded: bool = False,
        target: str = "",
        before_each: Callable[[], None] = lambda: None,
    ) -> None:
        """`before_each` is called just before a gate really starts, and may forbid it."""
        self.engine, self.policy, self.target, self._before_each = engine, policy, target, before_each
        self.is_workspace, self.reuse, self.is_crowded = is_workspace, reuse, is_crowded
        self._is_staged, self.cores = is_staged, engine.places
        self.ignoring_failures: Collection[str] = ()  # the gates whose runners go on after failed tests
        self.overlapped: set[str] = set()  # the gates of which a second run has begun beside the first
        self._is_unwanted: Callable[[], bool] | None = None
        self._finished: dict[tuple[str, TreeId, str], Finished] = {}
        self._results: dict[str, dict[str, GateResult]] = {name: {} for name in policy.gates}

    def beside(self, is_unwanted: Callable[[], bool]) -> "GateRuns":
        """For another thread, which runs ahead. Only its passes are shared, and it shows and protects nothing."""
        other = copy(self)
        other.policy = copy(self.policy)
        other.policy.protected = dict(self.policy.protected)
        other.is_crowded, other._is_unwanted = True, is_unwanted
        other._results = {name: {} for name in self._results}
        return other

    def as_seen_by(self, name: str, tree: TreeId) -> TreeId:
        """The tree, cut down to the gate's `inputs`."""
        inputs = self.policy.gates[name].inputs
        return cut(self.engine.repo, self.engine.ledger, inputs, tree, self.policy.base_tree)

    def job(self, name: str, tree: TreeId, on: On, task: Task = Task()) -> Job:  # noqa: B008 (it is frozen)
        policy = self.policy
        if name in self.ignoring_failures and not task.lists_only:
            task = replace(task, ignores_failures=True)
        return Job(
            name=name,
            gate=policy.gates[name],
            suite=policy.suites[name],
            on=on,
            tree=self.as_seen_by(name, tree),
            base_tree=policy.base_tree,
            parent=policy.base,
            borrow=policy.contract.borrow,
            # What is installed and built in the workspace may stem from edits that are not staged.
            is_workspace=self.is_workspace and not self._is_staged,
            task=task,
            keeps_failure=on == "base",
            cut_base_tree=self.as_seen_by(name, policy.base_tree),
            target=self.target or policy.contract.target or "",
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
        job = self.job(name, tree, on, Task(only=only))
        return self.once(replace(job, keeps_failure=True) if expects_failure else job)

    def once(self, job: Job, watch: Watch | None = None) -> Finished:
        return self._finished.get(_key(job)) or self.again(job, watch)

    def again(self, job: Job, watch: Watch | None = None) -> Finished:
        """Without regard to what this evaluation has seen. The engine may still reuse a pass."""
        if self._is_unwanted:
            return self._run_beside(job, watch, self._is_unwanted)
        finished = self._run_base(job, watch) if job.on == "base" else self._run(job, watch)
        if finished.run.ending is not Ending.STOPPED:
            self._finished[_key(job)] = finished
        return finished

    def _run_beside(self, job: Job, watch: Watch | None, is_unwanted: Callable[[], bool]) -> Finished:
        def watch_both(cases: Sequence[Case]) -> bool:
            return bool(watch and watch(cases)) or is_unwanted()

        task = job.task
        # The base's whole suite could stand in for what the candidate lacks, such as a server that it starts.
        if is_unwanted() or (job.on == "base" and not (task.only or task.lists_only)):
            raise LotError.of(Code.INTERRUPTED, "the run is not wanted now", "run the command again")
        finished = self._run(job, watch_both)
        if _has_passed(job, finished.run):
            self._finished[_key(job)] = finished
        elif not finished.result.cached:
            self.engine.ledger.runs.forget(finished.result.run)
        return finished

    def _run(self, job: Job, watch: Watch | None) -> Finished:
        def before() -> None:
            self._before_each()
            if self._is_unwanted and not job.task.lists_only:
                self.overlapped.add(job.name)

        finished = self.engine.run(job, reuse=self.reuse, before=before, watch=watch)
        run, task = finished.run, job.task
        # Some of the tests may fail for want of the others. The caller notes such a run if it believes it.
        is_telling = not (task.lists_only or task.part) and (not task.only or task.repeat or job.on == "base")
        if run.report and is_telling and not (finished.result.cached or self._is_unwanted):
            self.note_attempt(job, run)
        return finished

    def note_attempt(self, job: Job, run: Run) -> None:
        failed = tuple(dict.fromkeys(case.id for case in run.failures))
        is_crowded = self.is_crowded or job.name in self.overlapped
        attempt = Attempt(
            run.seconds, run.log, run.is_complete, failed, job.task.only, bool(job.task.repeat), is_crowded
        )
        self.engine.ledger.attempts.add(job.name, job.tree, self.engine.setting(job), attempt)

    def attempts(self, job: Job) -> list[Attempt]:
        """All on the job's tree, in this command and in earlier ones."""
        return self.engine.ledger.attempts.of(job.name, job.tree, self.engine.setting(job))

    def _run_base(self, job: Job, watch: Watch | None) -> Finished:
        if self.reuse and not job.is_workspace and (known := self.stored(job)) and known.run.is_complete:
            return known
        finished = self._run(job, watch)
        if self.is_crowded and not (finished.result.cached or _has_passed(job, finished.run)):
            self.engine.ledger.runs.forget(finished.result.run)  # It would excuse the work's own failures.
            message = f"'{job.name}' failed on the base while other runs went on"
            raise LotError.of(Code.TESTS_INCOMPLETE, message, "judge the work alone")
        # A crash may have been the machine's, and a base with no tests would hold the work to none.
        report = finished.run.report
        has_crashed = (
            finished.run.ending is Ending.EXITED and report and report.incomplete and not report.errors
        )
        is_plain = not (job.task.lists_only or job.task.repeat)
        return self._run(job, watch) if has_crashed and is_plain else finished

    def stored(self, job: Job) -> Finished | None:
        """The job's last run, however it ended. Nothing is started."""
        if finished := self._finished.get(_key(job)):
            return finished
        if not self.reuse:
            return None
        # The baseline that `verify` used serves a landing too, whatever lockfile the base has.
        if job.on == "base" and not job.is_workspace:
            known = self.engine.recall(replace(job, is_workspace=True))
            if known and known.run.is_complete:
                return known
        return self.engine.recall(job)

    def add_to_results(self, name: str, finished: Finished) -> None:
        self._results[name].setdefault(finished.result.run, finished.result)

    def add_not_run(self, name: str, on: On, why: str) -> None:
        self._results[name][""] = GateResult(name, on, "not-run", why=why)

    def results(self, name: str) -> list[GateResult]:
        # The base's line reads best after the work's own runs.
        return sorted(self._results[name].values(), key=lambda result: result.on == "base")


def _has_passed(job: Job, run: Run) -> bool:
    return run.has_no_failure if job.task.only or job.task.lists_only else run.succeeded


def _key(job: Job) -> tuple[str, TreeId, str]:
    return job.name, job.tree, digest(job.task)
