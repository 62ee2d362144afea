"""Makes single runs of one gate, for one verdict. None is made twice unless that is asked for."""

from collections.abc import Callable, Sequence
from threading import Event

from msgspec import Struct, field
from msgspec.structs import replace

from git_lot.gates.engine import Engine, Finished
from git_lot.gates.inputs import cut
from git_lot.gates.job import Job, Listener
from git_lot.rules.attempts import Attempt
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.reports import Case, Ending
from git_lot.rules.results import On
from git_lot.scheduling.past_runs import PastRuns
from git_lot.scheduling.trial import Selections, Trial


class Conditions(Struct, frozen=True, kw_only=True):
    """How the runs of one verdict are made."""

    reuse: bool = True  # False for plain whole runs, with nothing reused, split or cut short
    is_workspace: bool = False  # the work is a user's workspace, so someone waits for the verdict
    may_fail_early: bool = False  # a test that the work breaks when it runs alone may end the verdict
    has_company: bool = False  # other trees are being judged at once, so a failure may be their doing
    before_each: Callable[[], None] = lambda: None  # called just before a run really starts; may forbid it
    after_each: Callable[[Trial], None] = lambda trial: None  # called with each run, new or reused; may raise
    is_dropped: Event | None = None  # set once nobody needs the verdict
    has_failed: Event = field(default_factory=Event)  # set once another gate has failed it


class NotNeeded(LotError):
    """A gate was not judged to its end, since the verdict no longer depends on it."""


class Runs:
    def __init__(self, engine: Engine, work: Job, conditions: Conditions, past: PastRuns) -> None:
        self._engine, self.conditions, self._past = engine, conditions, past
        self.work = work  # the whole run of the tree that is judged
        self._made: dict[str, Finished] = {}  # in this verdict, by tree and task

    def job(self, tree: TreeId, on: On, only: Selections = (), repeat: str = "") -> Job:
        """Return the work's job, for another tree or for only some tests."""
        work = self.work
        seen = cut(self._engine.repo, self._engine.ledger, work.gate.inputs, tree, work.base_tree)
        task = replace(work.task, only=only, repeat=repeat)
        return replace(work, tree=seen, on=on, task=task, keeps_failure=on == "base")

    def _is_needed(self) -> bool:
        """Return False if the gate is to end. A quick one goes on when another fails, so that all faults are named."""
        conditions = self.conditions
        is_awaited = conditions.is_workspace and conditions.reuse
        is_too_late = conditions.has_failed.is_set() and is_awaited and self._past.is_long
        return not (is_too_late or (conditions.is_dropped and conditions.is_dropped.is_set()))

    def _made_for(self, job: Job) -> Finished | None:
        """Return this verdict's run of the job. One that was made as the work's, say, is reused as the base's."""
        made = self._made.get(_key(job))
        if made is None or made.result.on == job.on:
            return made
        return Finished(made.run, replace(made.result, cached=True))

    def stored(self, job: Job) -> Trial | None:
        """Return the job's last run if that was complete, whatever its outcome. Nothing is started."""
        found = self._made_for(job)
        if found is None and self.conditions.reuse:
            # The base's run that `verify` made serves a landing too, whatever lockfile the base has.
            if job.on == "base" and not job.is_workspace:
                found = self._engine.recall(replace(job, is_workspace=True))
            if not (found and found.run.is_complete):
                found = self._engine.recall(job)
        return self._trial(job, found) if found and found.run.is_complete else None

    def _trial(self, job: Job, finished: Finished) -> Trial:
        trial = Trial(job, [finished])
        self.conditions.after_each(trial)
        return trial

    def once(self, job: Job, listener: Listener | None = None) -> Trial:
        """Return this verdict's run of the job, or a stored one that may be reused, or else run it."""
        if made := self._made_for(job):
            return Trial(job, [made])
        trial = self.again(job, listener)
        # A crash may have been the machine's, and a base with no tests would hold the work to none.
        report, is_plain = trial.report, not (job.task.lists_only or job.task.repeat)
        has_crashed = trial.ending is Ending.EXITED and report and report.incomplete and not report.errors
        return self.again(job, listener) if has_crashed and is_plain and job.on == "base" else trial

    def again(self, job: Job, listener: Listener | None = None) -> Trial:
        """Run the job, for the first time or after it has failed, and note the attempt. A stored pass is reused."""
        has_company, task = self.conditions.has_company, job.task
        finished = self.run_without_attempt(replace(job, may_overlap=True) if has_company else job, listener)
        trial = self._trial(job, finished)
        if trial.ending is Ending.STOPPED and not trial.failures:
            raise _not_needed(job)
        # Some of the work's tests may fail for want of the others, which is no sign of a race.
        is_some_of_work = task.only and not task.repeat and job.on != "base"
        if not (task.lists_only or is_some_of_work):
            self.note_attempt(trial)
        has_failed = not (finished.result.cached or job.is_passed_by(finished.run))
        if has_failed and has_company and job.on == "base":
            self._engine.ledger.runs.forget(finished.result.run)  # It would excuse the work's own failures.
            raise needs_to_be_alone(job, "failed on the base")
        if has_failed:
            self._made[_key(job)] = finished
        return trial

    def run_without_attempt(self, job: Job, listener: Listener | None) -> Finished:
        """Run the job or reuse a stored run, and keep no evidence of flakes. Any thread may call this."""

        def before() -> None:
            if not self._is_needed():
                raise _not_needed(job)
            self.conditions.before_each()

        def should_stop(cases: Sequence[Case]) -> bool:
            return bool(listener and listener(cases)) or not self._is_needed()

        is_followed = listener or self.conditions.has_company or self.conditions.is_dropped
        finished = self._engine.run(
            job, reuse=self.conditions.reuse, before=before, listener=should_stop if is_followed else None
        )
        if job.is_passed_by(finished.run):
            self._made[_key(job)] = finished
        return finished

    def note_attempt(self, trial: Trial) -> None:
        """Keep a new trial as evidence of which tests are flaky."""
        if trial.report is None or all(part.result.cached for part in trial.parts):
            return
        job, failed = trial.job, tuple(dict.fromkeys(case.id for case in trial.failures))
        attempt = Attempt(
            seconds=trial.seconds,
            log=trial.parts[0].run.log,
            is_complete=trial.is_complete,
            failed=failed,
            only=trial.only,
            is_repeat=bool(job.task.repeat),
            is_crowded=self.conditions.has_company,
        )
        self._engine.ledger.attempts.add(job.name, job.tree, self._engine.setting(job), attempt)


def needs_to_be_alone(job: Job, what: str) -> LotError:
    message = f"'{job.name}' {what} while other runs went on"
    return LotError(Problem(Code.TESTS_INCOMPLETE, message, "judge the work alone", job.name))


def _not_needed(job: Job) -> NotNeeded:
    return NotNeeded.of(Code.INTERRUPTED, f"'{job.name}' was not judged to its end", "run the command again")


def _key(job: Job) -> str:
    return digest([job.tree, job.task])
