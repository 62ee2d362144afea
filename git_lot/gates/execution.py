"""One run of one gate on one tree, from the checkout to the sweep."""

import os
import shutil
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from git_lot.gates import commands
from git_lot.gates.environments.loan import Loan, Mount, Site
from git_lot.gates.job import Job
from git_lot.gates.process import Cancellation, Ended, run_process
from git_lot.gates.sandbox import bubblewrap
from git_lot.gates.slots import Slot
from git_lot.repo.files import remove
from git_lot.repo.repository import Repository
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.reports import Ending, Run
from git_lot.runners.launch import Launch


class Execution:
    def __init__(
        self,
        repo: Repository,
        loan: Loan,
        job: Job,
        slot: Slot,
        cancellation: Cancellation,
        seen_at: Path | None,
    ) -> None:
        """`seen_at` is where the sandbox shows the checkout; None without a sandbox."""
        self.repo, self.loan, self.job, self.slot = repo, loan, job, slot
        self.cancellation, self.sandboxed = cancellation, seen_at is not None
        self.checkout, self.root = slot.checkout, seen_at or slot.checkout.root
        self.log, self.scratch = slot.directory / "output", slot.directory / "run"
        self.stores: dict[Path, Path] = {}

    def run(self, program: str, env: dict[str, str]) -> Run:
        run, damaged = self._attempt(program, env)
        return self._attempt(program, env)[0] if damaged else run

    def _attempt(self, program: str, env: dict[str, str]) -> tuple[Run, bool]:
        job, checkout, directory = self.job, self.checkout, self.slot.directory
        checkout.update(job.tree)
        remove(self.scratch)
        self.scratch.mkdir()
        (directory / "borrowed").mkdir(exist_ok=True)
        self.stores = checkout.begin(job.parent, directory / "stores" if self.sandboxed else None)
        tree = self.repo.objects.tree(job.tree)
        site = Site(checkout.root, self.root, directory / "borrowed", tree, self.sandboxed, self._prepare)
        launch = Launch(
            job.gate,
            [program, *job.gate.argv[1:]],
            dict(env),
            self.root,
            checkout.root,
            self.scratch,
            job.only,
        )
        try:
            furnishing = self.loan.furnish(site, launch, job.is_workspace)
            if "/" not in launch.argv[0]:
                launch.argv[0] = self._look_up(launch.argv[0], launch.env["PATH"], furnishing.mounts)
            job.suite.instrument(launch)
            ended = self._start(
                [*furnishing.prelude, *launch.argv], job.gate.cwd, launch.env, furnishing.mounts
            )
            report = job.suite.read(launch, self.log, ended.exit_code)
            footprint = job.suite.observe(launch)
        finally:
            self.loan.tidy(site)
        altered, was_damaged = checkout.sweep()
        return Run(*ended, tuple(altered), report, footprint), was_damaged

    def _look_up(self, word: str, path: str, mounts: Sequence[Mount]) -> str:
        """In what was just prepared, which the gate may see at another place than we do."""
        for entry in map(Path, path.split(os.pathsep)):
            views = [*reversed(mounts), Mount(self.checkout.root, self.root)] if self.sandboxed else []
            ours = next((s / entry.relative_to(t) for s, t in views if entry.is_relative_to(t)), entry)
            if shutil.which(word, path=ours):
                return str(entry / word)
        raise commands.not_installed(self.job.name, word)

    def _start(self, argv: Sequence[str], cwd: str, env: Mapping[str, str], mounts: Sequence[Mount]) -> Ended:
        if not (self.checkout.root / cwd).is_dir():
            self.log.write_bytes(message := os.fsencode(f"the directory '{cwd}' is not in the tree\n"))
            return Ended(Ending.EXITED, 127, 0, sha256(message).hexdigest())
        if self.sandboxed:
            places = (self.checkout.root, self.root, self.scratch)
            argv = [*bubblewrap(self.repo, *places, self.stores, mounts, cwd), *argv]
        limits = (self.job.gate, self.log, self.slot.lock, self.cancellation)
        env = {**env, "PWD": str(self.root / cwd)}
        return run_process(argv, self.checkout.root / cwd, env, *limits, sandboxed=self.sandboxed)

    def _prepare(
        self, argv: Sequence[str], cwd: str, env: Mapping[str, str], mounts: Sequence[Mount]
    ) -> None:
        name, program = self.job.name, argv[0]
        if tuple(argv) == self.job.gate.prepare_argv:
            program = commands.resolve(self.repo, name, program, cwd, (), may_prepare=False)
            if "/" not in program:
                raise commands.not_installed(name, program)
        ended = self._start([program, *argv[1:]], cwd, env, mounts)
        if ended.exit_code or ended.ending is not Ending.EXITED:
            kept = shutil.copyfile(self.log, self.repo.cache / "prepare.log")
            message = f"'{' '.join(argv)}' could not prepare the dependencies of '{name}'"
            raise LotError(Problem(Code.PREPARE_FAILED, message, f"its output is in '{kept}'", name))
