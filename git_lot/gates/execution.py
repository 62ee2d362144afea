"""One run of one gate on one tree, from updating the checkout to cleaning it."""

import os
import shlex
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from hashlib import file_digest, sha256
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from git_lot.gates import commands, git_questions, outside
from git_lot.gates.build_products import BuildProducts
from git_lot.gates.dependence import Dependence
from git_lot.gates.git_questions import GitQuestions
from git_lot.gates.job import Job, Watch
from git_lot.gates.process import Cancellation, Ended, run_process
from git_lot.gates.provider import EnvironmentProvider
from git_lot.gates.record import Record
from git_lot.gates.sandbox import bubblewrap
from git_lot.gates.slots import Slot
from git_lot.repo.checkout_repository import History, target_branch
from git_lot.repo.files import remove, touch
from git_lot.repo.repository import Repository
from git_lot.repo.tracing import traced
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.reports import BAD, Ending, Footprint, Report, Run
from git_lot.runners.environments.borrowed import Mount
from git_lot.runners.environments.placement import Placement
from git_lot.runners.gate_commands import GateCommands
from git_lot.runners.launch import Launch
from git_lot.runners.reads import requests
from git_lot.runners.reads.known_programs import PLAIN
from git_lot.runners.toolchain import RunEnd

if TYPE_CHECKING:
    from git_lot.gates.read_watcher import ReadWatcher


class _Attempt(NamedTuple):
    run: Run
    asked: GitQuestions
    watcher: "ReadWatcher | None"
    dependence: Dependence


class Execution:
    may_run_staged = True  # whether a gate that asks for the staged change runs again with it staged
    watches_reads = True  # whether to find out what the run read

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
        self.watch: Watch | None = None
        self._footprint = Footprint(is_complete=False)  # also of a run that was stopped
        self.products = BuildProducts(slot, job)
        # What the run turned out to depend on, beyond its tree.
        self.has_read_history = False
        self.outside_states: dict[str, str] = {}
        self.record = Record(made_at=time.time())

    def run(self, program: str, env: dict[str, str]) -> Run:
        """A checkout has the change either committed or staged, so a gate that asks for the latter runs twice."""
        history = self.job.history
        committed, asked = self._undamaged(program, env, history)
        is_wanted_staged = asked.about_staged and self.may_run_staged and self.job.tree != history.base_tree
        if not is_wanted_staged or committed.ending is Ending.STOPPED:
            return committed
        first_log = self.log.replace(self.log.with_suffix(".first"))
        staged, asked_later = self._undamaged(program, env, history._replace(is_staged=True))
        if (asked.about_range or asked_later.about_range) and not committed.succeeded:
            first_log.replace(self.log)
            return committed
        return replace(staged, seconds=committed.seconds + staged.seconds)

    def _undamaged(self, program: str, env: dict[str, str], history: History) -> tuple[Run, GitQuestions]:
        """Runs a second time if the checkout turns out to have been changed before the gate began."""
        for _ in range(2):
            self._begin(history)
            with self.products.caches_for_advice():
                attempt = self._attempt(program, env)
            altered, was_damaged = self.checkout.sweep()
            self.slot.surroundings.empty_temporary()
            is_clean = attempt.run.ending in (Ending.EXITED, Ending.STOPPED) and not (altered or was_damaged)
            if is_clean:
                self.products.note_clean_end()
            if not was_damaged:
                break
        self.has_read_history |= attempt.asked.about_history
        is_whole = attempt.run.ending is Ending.EXITED and not was_damaged
        self._record(attempt, is_whole=is_whole, is_clean=is_clean)
        return replace(attempt.run, altered=tuple(altered)), attempt.asked

    @traced("record what the run depended on")
    def _record(self, attempt: _Attempt, *, is_whole: bool, is_clean: bool) -> None:
        run, watcher, dependence, toolchains = (
            attempt.run,
            attempt.watcher,
            attempt.dependence,
            self.slot.toolchains,
        )
        inherited = [toolchain.inherited for toolchain in toolchains if toolchain.inherited]
        reads = watcher.reads() if watcher and self.watches_reads and (is_whole or inherited) else None
        why = watcher.why_unobserved if watcher else ""
        graph = GateCommands(self.job.gate, self.repo.objects.tree(self.job.tree))
        commands = [" ".join(words) for words in (*self.job.commands, *graph.commands)]
        dependence.add_commands(commands + (watcher.commands if watcher else []))
        for path in watcher.seen.paths if watcher else ():
            dependence.add_file(path)
        if reads is None and self.job.gate.argv[0] not in PLAIN:
            dependence.add_all_programs(toolchains)
            dependence.add_sources(self.job.tree if self.job.suite.found_runners else None)
        if reads and (self.has_read_history or attempt.asked.about_content):
            reads, why = None, "it asked git for a commit or for content"
        self.outside_states = dependence.states | self.outside_states
        self.record = replace(self.record, written=self.record.written | dependence.written)
        doubt = self.record.doubt or dependence.doubt
        for inputs in inherited:
            reads = reads and inputs.reads and reads | inputs.reads
            self.outside_states |= inputs.outside
            self.record = replace(self.record, made_at=min(self.record.made_at, inputs.begun))
        if is_clean and not doubt:
            end = RunEnd(
                run.exit_code, self.job.is_passed_by(run), self._footprint, reads, self.outside_states
            )
            for toolchain in toolchains:
                toolchain.keep(end)
        self.record = replace(self.record, reads=reads if is_whole else None, why_unobserved=why, doubt=doubt)

    def _begin(self, history: History) -> None:
        self.products.update_checkout(history.base_tree)
        remove(self.scratch)
        self.scratch.mkdir()
        self.slot.surroundings.empty_temporary()
        self.outside_states = outside.named_states(self.repo, self.job) | self.outside_states
        self.stores = self.checkout.begin(history, self.slot.directory / "stores" if self.sandboxed else None)

    def _attempt(self, program: str, env: dict[str, str]) -> _Attempt:
        job, copies, watcher = self.job, self.slot.directory / "copies", None
        begun = touch(self.slot.directory / "used")
        argv, own_env = [program, *job.gate.argv[1:]], env | {"TMPDIR": str(self.slot.surroundings.temporary)}
        launch = Launch(job.gate, argv, own_env, self.root, self.checkout.root, self.scratch, job.task)
        launch.tree_has = self._tree_has
        start = self.products.remove_outdated(
            launch, env, self.provider.fingerprint(job), self.outside_states
        )
        self.watches_reads &= not any(toolchain.hides_reads for toolchain in self.slot.toolchains)
        with self.provider.provide(job, launch, copies, self._install, self.sandboxed) as placed:
            git_questions.watch(launch)
            if self.watches_reads and self.checkout.notes_reads:
                from git_lot.gates.read_watcher import ReadWatcher

                copied = [package.original for package in placed.package_copies]
                watcher = ReadWatcher(launch, start, self.slot.toolchains, copied)
            run = self._build_and_run(launch, placed)
            notes = requests.Notes(launch)
            if watcher:
                watcher.stop(notes)
        dependence = Dependence(self.repo, launch, env, self.slot.surroundings, begun)
        dependence.add_notes(notes)
        asked = git_questions.read(launch, target_branch(self.repo, job.target))
        return _Attempt(replace(run, requests=notes.requests()), asked, watcher, dependence)

    def _tree_has(self, pattern: str, globs: Sequence[str]) -> bool:
        paths = [f":/{glob}" for glob in globs]
        return self.repo.git.answer("grep", "-qIE", "-e", pattern, self.job.tree, "--", *paths) is not None

    def _run_gate(self, launch: Launch, placed: Placement) -> Run:
        job = self.job
        if "/" not in launch.argv[0]:
            launch.argv[0] = self._look_up(launch.argv[0], launch.env["PATH"], placed.mounts)
        launch.stops_at_failure = job.stops_at_failure and job.suite.can_stop
        job.suite.instrument(launch)
        requests.instrument(launch)
        argv, new_cases = [*placed.command_prefix, *launch.argv], job.suite.follower(launch)

        def follow() -> None:
            cases = new_cases()
            is_asked = self.watch is not None and self.watch(cases)
            # A runner's other workers learn of a failure in this way too.
            has_failed = launch.stops_at_failure and any(case.outcome in BAD for case in cases)
            if job.suite.can_stop and (is_asked or has_failed):
                launch.ask_to_stop()

        is_followed = self.watch or launch.stops_at_failure
        ended = self._start(argv, job.gate.cwd, launch.env, placed.mounts, follow if is_followed else None)
        with traced(f"read the results of {job.name}"):
            report = job.suite.read(launch, self.log, ended.exit_code)
            run = Run(*ended, (), report, job.suite.observe(launch), started=job.suite.started(launch))
        self._footprint = run.footprint
        if _was_stopped(run, launch):
            return replace(run, ending=Ending.STOPPED, footprint=Footprint(is_complete=False))
        return run

    def _build_and_run(self, launch: Launch, placed: Placement) -> Run:
        job, seconds = self.job, 0.0
        for words in job.gate.build_commands:
            argv = [*placed.command_prefix, self._build_program(words[0], launch, placed), *words[1:]]
            with traced(f"build {job.name}"):
                ended = self._start(argv, job.gate.cwd, launch.env, placed.mounts)
            seconds += ended.seconds
            if ended.exit_code or ended.ending is not Ending.EXITED:
                return self._failed_build(words, ended)
        run = self._run_gate(launch, placed)
        return replace(run, seconds=seconds + run.seconds)

    def _build_program(self, word: str, launch: Launch, placed: Placement) -> str:
        gate, borrowed = self.job.gate, self.provider.bin_directories(self.job)
        program = commands.resolve(
            self.repo, self.job.name, word, gate.cwd, borrowed, may_prepare=bool(gate.prepare)
        )
        # The gate's own PATH leads to its copy of what is borrowed, and to what was prepared.
        is_from_path = program in (word, shutil.which(word)) or Path(program).parent in borrowed
        if "/" not in word and is_from_path:
            return self._look_up(word, launch.env["PATH"], placed.mounts)
        return program

    def _failed_build(self, words: Sequence[str], ended: Ended) -> Run:
        why = f"its build command '{shlex.join(words)}' failed"
        with self.log.open("ab") as log:
            log.write(os.fsencode(f"git lot: '{self.job.name}' did not run, since {why}\n"))
        report = Report(incomplete=why) if self.job.suite.runners else None
        with self.log.open("rb") as output:
            log_digest = file_digest(output, "sha256").hexdigest()
        return Run(
            ended.ending, ended.exit_code, ended.seconds, log_digest, (), report, Footprint(is_complete=False)
        )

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

    def _start(
        self,
        argv: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        mounts: Sequence[Mount],
        follow: Callable[[], None] | None = None,
    ) -> Ended:
        if not (self.checkout.root / cwd).is_dir():
            message = os.fsencode(f"the directory '{cwd}' is not in the tree\n")
            self.log.write_bytes(message)
            return Ended(Ending.EXITED, 127, 0, sha256(message).hexdigest())
        if self.sandboxed:
            argv = [*self._sandbox(mounts, cwd), *argv]
        limits = (self.job.gate, self.log, self.slot.lock, self.cancellation)
        env = {**env, "PWD": str(self.root / cwd)}
        return run_process(
            argv, self.checkout.root / cwd, env, *limits, sandboxed=self.sandboxed, follow=follow
        )

    def _sandbox(self, mounts: Sequence[Mount], cwd: str) -> list[str]:
        return bubblewrap(self.repo, self.checkout.root, self.root, self.scratch, self.stores, mounts, cwd)

    def _install(self, argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> None:
        name, program = self.job.name, argv[0]
        self.watches_reads = False  # We don't see which programs an installer starts.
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


def _was_stopped(run: Run, launch: Launch) -> bool:
    """Return True if our use of the runner's switch may have left tests out."""
    if run.ending is not Ending.EXITED or not (run.report and run.report.incomplete):
        return False
    return launch.is_asked_to_stop or (launch.stops_at_failure and bool(run.failures))
