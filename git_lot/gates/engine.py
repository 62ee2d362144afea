"""The one engine: run gate G on tree T, remembered by tree id."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from git_lot import __version__
from git_lot.gates import commands
from git_lot.gates.environments.loan import Lender, Loan
from git_lot.gates.execution import Execution
from git_lot.gates.job import Job
from git_lot.gates.process import Cancellation
from git_lot.gates.sandbox import uses_bubblewrap
from git_lot.gates.slots import free_slot
from git_lot.ledger.ledger import Ledger
from git_lot.repo.background import Task
from git_lot.repo.repository import Repository, ignored_paths
from git_lot.repo.submodules import submodule_homes
from git_lot.rules.digests import digest
from git_lot.rules.judge import counts
from git_lot.rules.progress import Progress
from git_lot.rules.reports import Run
from git_lot.rules.results import GateResult, label


class Finished(NamedTuple):
    run: Run
    result: GateResult


class Recipe(NamedTuple):
    key: str
    ingredients: dict[str, str]  # a run is reused while all of these stay the same
    program: str
    env: dict[str, str]


class Engine:
    def __init__(self, repo: Repository, ledger: Ledger, progress: Progress) -> None:
        self.repo, self.ledger, self.progress = repo, ledger, progress
        self.cancellation = Cancellation()
        self._sandboxed = Task(partial(uses_bubblewrap, repo))
        self._loans: dict[tuple[str, tuple[str, ...]], Loan] = {}

    def close(self) -> None:
        self._sandboxed.wait()
        for loan in self._loans.values():
            loan.close()
        self.cancellation.close()

    def _loan(self, job: Job) -> Loan:
        base_tree, borrow = job.base_tree, job.borrow
        if (base_tree, borrow) not in self._loans:
            lenders = [Lender(root, partial(ignored_paths, root)) for root in self.repo.roots]
            self._loans[base_tree, borrow] = Loan(
                lenders, self.repo.objects.tree(base_tree), borrow, self.repo.cache
            )
        return self._loans[base_tree, borrow]

    def program(self, job: Job) -> str:
        """Raises `command-denied`, which is known before anything runs."""
        loan, name, gate = self._loan(job), job.name, job.gate
        if gate.prepare:
            commands.resolve(self.repo, name, gate.prepare_argv[0], gate.cwd, (), may_prepare=False)
        borrowed = loan.programs(gate)
        return commands.resolve(
            self.repo, name, gate.argv[0], gate.cwd, borrowed, may_prepare=bool(gate.prepare)
        )

    def _seen_at(self, loan: Loan) -> Path | None:
        if not self._sandboxed.result():
            return None
        return loan.root or self.repo.cache / "workspace"

    def warm_up(self, job: Job, *, fill_checkout: bool) -> None:
        """Do ahead, while the snapshot is being taken, what a run on a tree like this one will need."""
        if fill_checkout:
            with free_slot(self.repo, job.gate, job.suite, self._seen_at(self._loan(job))) as slot:
                slot.checkout.update(job.tree)
        self.recipe(job)

    def recipe(self, job: Job) -> Recipe:
        loan, program = self._loan(job), self.program(job)
        env = commands.environment(job.gate, commands.search_path(self.repo, loan.programs(job.gate)))
        ingredients = {
            "tree": job.tree,
            "gate's definition": digest([job.gate, job.suite.runners]),
            "choice of tests": digest(job.only),
            "program": commands.identity(program),
            "environment": digest(env),
            "borrowed files": loan.fingerprint(job.gate, self.repo.objects.tree(job.tree), job.is_workspace),
            "set of initialised submodules": digest(sorted(submodule_homes(self.repo, job.tree))),
            "sandbox mode": "bubblewrap" if self._sandboxed.result() else "none",
            "version of git-lot": __version__,
        }
        return Recipe(digest([job.name, ingredients]), ingredients, program, env)

    def recall(self, job: Job) -> Finished | None:
        key = self.recipe(job).key
        run = self.ledger.runs.get(key)
        return _finished(job, key, run, None) if run else None

    def run(self, job: Job, *, reuse: bool, before: Callable[[], None]) -> Finished:
        """`before` is called just before a gate really starts, and may forbid it."""
        runs, loan = self.ledger.runs, self._loan(job)
        key, ingredients, program, env = self.recipe(job)
        run = runs.get(key)
        # A failure may have been the machine's, so it stands only as a baseline, and only if it ran to its end.
        if reuse and run and (run.succeeded or (job.on == "base" and run.is_complete)):
            runs.mark_used(key)
            return _finished(job, key, run, None)
        why = self._why(job, ingredients, run, reuse)
        self.cancellation.check()
        before()
        # If this run is cut short, an older pass must not speak for it.
        runs.forget(key)
        seen_at = self._seen_at(loan)
        with (
            self.progress.activity(label(job.name, job.on)),
            free_slot(self.repo, job.gate, job.suite, seen_at) as slot,
        ):
            execution = Execution(self.repo, loan, job, slot, self.cancellation, seen_at)
            run = execution.run(program, env)
            runs.put(key, job.name, ingredients, run, execution.log)
        return _finished(job, key, run, why)

    def _why(self, job: Job, ingredients: dict[str, str], last: Run | None, reuse: bool) -> str:
        if not reuse:
            return "--no-cache"
        if last:
            return "it failed last time"
        previous = self.ledger.runs.last_ingredients(job.name, job.tree)
        if not previous:
            return "first run" if previous is None else "the tree changed"
        return f"the {', '.join(name for name, value in ingredients.items() if previous.get(name) != value)} changed"


def _finished(job: Job, key: str, run: Run, why: str | None) -> Finished:
    result = GateResult(
        job.name, job.on, "pass" if run.succeeded else "fail", cached=why is None, why=why or ""
    )
    result.tests = counts(run.report) if run.report else None
    result.tree, result.seconds, result.log = job.tree, round(run.seconds, 3), run.log
    result.run, result.definition = key, digest(job.gate)
    return Finished(run, result)
