"""One run of one gate on one tree, from updating the checkout to cleaning it."""

import os
import shutil
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from git_lot.gates import commands
from git_lot.gates.environments.borrowed import Mount
from git_lot.gates.environments.provider import EnvironmentProvider
from git_lot.gates.job import Job
from git_lot.gates.process import Cancellation, Ended, run_process
from git_lot.gates.sandbox import bubblewrap
from git_lot.gates.slots import Slot
from git_lot.repo.files import remove
from git_lot.repo.repository import Repository
from git_lot.repo.tracing import traced
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.reports import Ending, Run
from git_lot.runners import requests
from git_lot.runners.launch import Launch


class Execution:
    def __init__(
        self,
        repo: Repository,
        provider: EnvironmentProvider,
        job: Job,
        slot: Slot,
        cancellation: Cancellation,
        mount_point: Path | None,
    ) -> None:
        """`mount_point` is where the sandbox shows the checkout; None without a sandbox."""
        self.repo, self.provider, self.job, self.slot = repo, provider, job, slot
        self.cancellation, self.sandboxed = cancellation, mount_point is not None
        self.checkout, self.root = slot.checkout, mount_point or slot.checkout.root
        self.log, self.scratch = slot.directory / "output", slot.directory / "run"
        self.stores: dict[Path, Path] = {}

    def run(self, program: str, env: dict[str, str]) -> Run:
        """Runs a second time if the checkout turns out to have been changed before the gate began."""
        run, was_damaged = self._attempt(program, env)
        if was_damaged:
            run, _ = self._attempt(program, env)
        return run

    def _attempt(self, program: str, env: dict[str, str]) -> tuple[Run, bool]:
        job, checkout, directory = self.job, self.checkout, self.slot.directory
        checkout.update(job.tree)
        remove(self.scratch)
        self.scratch.mkdir()
        self.stores = checkout.begin(job.parent, directory / "stores" if self.sandboxed else None)
        argv = [program, *job.gate.argv[1:]]
        launch = Launch(job.gate, argv, dict(env), self.root, checkout.root, self.scratch, job.only)
        with self.provider.provide(
            job, launch, directory / "copies", self._install, self.sandboxed
        ) as placed:
            if "/" not in launch.argv[0]:
                launch.argv[0] = self._look_up(launch.argv[0], launch.env["PATH"], placed.mounts)
            job.suite.instrument(launch)
            requests.instrument(launch, commands.withheld(self.repo, env))
            ended = self._start(
                [*placed.command_prefix, *launch.argv], job.gate.cwd, launch.env, placed.mounts
            )
            with traced(f"read the results of {job.name}"):
                report = job.suite.read(launch, self.log, ended.exit_code)
                footprint, asked = job.suite.observe(launch), requests.read(launch)
        altered, was_damaged = checkout.sweep()
        return Run(*ended, tuple(altered), report, footprint, asked), was_damaged

    def _look_up(self, word: str, path: str, mounts: Sequence[Mount]) -> str:
        """Find a program on the gate's PATH, whose directories the sandbox may show at other paths."""
        views = [*reversed(mounts), Mount(self.checkout.root, self.root)] if self.sandboxed else []
        for entry in map(Path, path.split(os.pathsep)):
            outside = (
                source / entry.relative_to(target) for source, target in views if entry.is_relative_to(target)
            )
            if shutil.which(word, path=next(outside, entry)):
                return str(entry / word)
        raise commands.not_installed(self.job.name, word)

    def _start(self, argv: Sequence[str], cwd: str, env: Mapping[str, str], mounts: Sequence[Mount]) -> Ended:
        if not (self.checkout.root / cwd).is_dir():
            message = os.fsencode(f"the directory '{cwd}' is not in the tree\n")
            self.log.write_bytes(message)
            return Ended(Ending.EXITED, 127, 0, sha256(message).hexdigest())
        if self.sandboxed:
            places = (self.checkout.root, self.root, self.scratch)
            argv = [*bubblewrap(self.repo, *places, self.stores, mounts, cwd), *argv]
        limits = (self.job.gate, self.log, self.slot.lock, self.cancellation)
        env = {**env, "PWD": str(self.root / cwd)}
        return run_process(argv, self.checkout.root / cwd, env, *limits, sandboxed=self.sandboxed)

    def _install(self, argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> None:
        name, program = self.job.name, argv[0]
        if tuple(argv) == self.job.gate.prepare_argv:
            program = commands.resolve(self.repo, name, program, cwd, (), may_prepare=False)
            if "/" not in program:
                raise commands.not_installed(name, program)
        with traced(f"prepare {name}"):
            ended = self._start([program, *argv[1:]], cwd, env, ())
        if ended.exit_code or ended.ending is not Ending.EXITED:
            kept = shutil.copyfile(self.log, self.repo.cache / "prepare.log")
            message = f"'{' '.join(argv)}' could not prepare the dependencies of '{name}'"
            raise LotError(Problem(Code.PREPARE_FAILED, message, f"its output is in '{kept}'", name))
