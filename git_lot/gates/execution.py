"""One run of one gate on one tree, from updating the checkout to cleaning it."""

import os
import shlex
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from hashlib import file_digest, sha256
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from git_lot.gates import commands, git_questions, outside, variables
from git_lot.gates.build_products import BuildProducts
from git_lot.gates.dependence import Dependence
from git_lot.gates.git_questions import GitQuestions
from git_lot.gates.job import Job, Listener
from git_lot.gates.process import Cancellation, Ended, run_process
from git_lot.gates.provider import EnvironmentProvider
from git_lot.gates.read_observer import ReadObserver
from git_lot.gates.record import Record
from git_lot.gates.sandbox import bubblewrap
from git_lot.gates.slots import Slot
from git_lot.repo.checkout_repository import History, target_branch
from git_lot.repo.files import remove, touch
from git_lot.repo.tracing import traced
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.reports import BAD, Ending, Footprint, Report, Run
from git_lot.runners.environments.borrowed import Mount
from git_lot.runners.environments.fingerprints import remembered_fingerprint
from git_lot.runners.environments.placement import Placement
from git_lot.runners.launch import Launch
from git_lot.runners.reads import requests
from git_lot.runners.toolchain import RunEnd


class _ObservedRun(NamedTuple):
    run: Run
    notes: requests.Notes
    asked: GitQuestions
    observer: ReadObserver | None
    dependence: Dependence


class Execution:
    may_run_staged = True  # whether a gate that asks for the staged change runs again with it staged
    observes_reads = True  # whether to find out what the run read

    def __init__(
        self,
        provider: EnvironmentProvider,
        job: Job,
        slot: Slot,
        cancellation: Cancellation,
        mount_point: Path | None,
    ) -> None:
        """Prepare to run the job in the slot's checkout.

        `mount_point` is where the sandbox shows the checkout; None without a sandbox.
        """
        self.repo, self.provider, self.job, self.slot = slot.checkout.repo, provider, job, slot
        self.cancellation, self.sandboxed = cancellation, mount_point is not None
        self.checkout, self.root = slot.checkout, mount_point or slot.checkout.root
        self.log, self.scratch = slot.directory / "output", slot.directory / "run"
        self.listener: Listener | None = None
        self.record = Record(made_at=time.time())
        self._products = BuildProducts(slot, job)
        self._stores: dict[Path, Path] = {}  # where the sandbox shows each of git's object stores
        self._mounts: list[Mount] = []
        self._footprint = Footprint(is_complete=False)  # also of a run that was stopped
        self._has_read_history = False

    def run(self, program: str, env: dict[str, str]) -> Run:
        """Run the gate, and fill in `record`."""
        run = self._run_committed_and_staged(program, env)
        names = [outside.BASE] if self._has_read_history else []
        if any(outside.is_neighbour(self.repo, name) for name in self.record.states):
            names.append(outside.PLACE)
        self.record.states |= {name: outside.state_for(self.repo, self.job, name) for name in names}
        return run

    def _run_committed_and_staged(self, program: str, env: dict[str, str]) -> Run:
        """Run with the change committed, and again with it staged if the gate asks git for that."""
        history = self.job.history
        committed, asked = self._run_undamaged(program, env, history)
        is_wanted_staged = asked.about_staged and self.may_run_staged and self.job.tree != history.base_tree
        if not is_wanted_staged or committed.ending is Ending.STOPPED:
            return committed
        first_log = self.log.replace(self.log.with_suffix(".first"))
        staged, asked_later = self._run_undamaged(program, env, history._replace(is_staged=True))
        if (asked.about_range or asked_later.about_range) and not committed.succeeded:
            first_log.replace(self.log)
            return committed
        return replace(staged, seconds=committed.seconds + staged.seconds)

    def _run_undamaged(self, program: str, env: dict[str, str], history: History) -> tuple[Run, GitQuestions]:
        """Run and sweep, and do so again if the checkout turns out to have been changed before the gate began."""
        for _ in range(2):
            self._begin(history)
            with self._products.caches_for_advice():
                observed = self._run_observed(program, env)
            altered, was_damaged = self.checkout.sweep()
            self.slot.surroundings.empty_temporary()
            is_clean = observed.run.ending in (Ending.EXITED, Ending.STOPPED) and not (altered or was_damaged)
            if is_clean:
                self._products.note_clean_end()
            if not was_damaged:
                break
        is_whole = observed.run.ending is Ending.EXITED and not was_damaged
        self._record(observed, is_whole=is_whole, is_clean=is_clean)
        return replace(observed.run, altered=tuple(altered)), observed.asked

    @traced("record what the run depended on")
    def _record(self, observed: _ObservedRun, *, is_whole: bool, is_clean: bool) -> None:
        run, notes, asked, observer, dependence = observed
        record, toolchains = self.record, self.slot.toolchains
        inherited = [toolchain.inherited for toolchain in toolchains if toolchain.inherited]
        reads = observer.reads() if observer and (is_whole or inherited) else None
        record.why_unobserved = observer.why_unobserved if observer else ""
        dependence.add_notes(notes)
        dependence.add_commands(observer.commands if observer else [])
        for path in observer.seen.paths if observer else ():
            dependence.add_file(path)
        if reads is None:
            dependence.add_unobserved()
        self._has_read_history |= asked.about_history
        if reads and (self._has_read_history or asked.about_content):
            reads, record.why_unobserved = None, "it asked git for a commit or for content"
        for inputs in inherited:
            reads = reads and inputs.reads and reads | inputs.reads
            record.states |= inputs.outside
            record.made_at = min(record.made_at, inputs.begun)
        record.reads = reads if is_whole else None
        if is_clean and not record.doubt:
            end = RunEnd(run.exit_code, self.job.is_passed_by(run), self._footprint, reads, record.states)
            for toolchain in toolchains:
                toolchain.keep(end)

    def _begin(self, history: History) -> None:
        self._products.update_checkout()
        remove(self.scratch)
        self.scratch.mkdir()
        self.slot.surroundings.empty_temporary()
        self.record.states = outside.named_states(self.repo, self.job) | self.record.states
        stores = self.slot.directory / "stores" if self.sandboxed else None
        self._stores = self.checkout.begin(history, stores)

    def _run_observed(self, program: str, env: dict[str, str]) -> _ObservedRun:
        """Put dependencies in place, build and run the gate once, and return the run with what was seen of it."""
        job, slot, scanner, observer = self.job, self.slot, self.provider.scanner, None
        dependence = Dependence(self.record, job, slot, self.root, env, begun=touch(slot.directory / "used"))
        launch = self._launch(program, env)
        needed = self.provider.needs(job)
        borrowed = remembered_fingerprint(scanner, needed)
        start = self._products.remove_outdated(launch, env, borrowed, dict(self.record.states))
        self.observes_reads &= not any(toolchain.hides_reads for toolchain in slot.toolchains)
        with closing(Placement(launch, needed, scanner, slot.directory / "copies", self.sandboxed)) as placed:
            self._mounts = placed.mounts  # It stays empty until the installs are done.
            placed.place_all(self._install)
            git_questions.instrument(launch)
            if self.observes_reads and self.checkout.notes_reads:
                observer = ReadObserver(launch, start, slot.toolchains, placed.copied_folders)
            run = self._build_and_run(launch, placed.command_prefix)
            notes = requests.Notes(launch)
            if observer:
                observer.stop(notes)
        asked = git_questions.read(launch, target_branch(self.repo, job.target))
        return _ObservedRun(replace(run, requests=notes.requests()), notes, asked, observer, dependence)

    def _launch(self, program: str, env: dict[str, str]) -> Launch:
        job, argv = self.job, [program, *self.job.gate.argv[1:]]
        temporary = str(self.slot.surroundings.temporary)
        env = variables.for_downloads(self.repo.config) | env | {"TMPDIR": temporary}
        places = self.root, self.checkout.root, self.scratch
        return Launch(job.gate, argv, env, *places, job.task, tree_has=self._tree_has)

    def _tree_has(self, pattern: str, globs: Sequence[str]) -> bool:
        paths = [f":/{glob}" for glob in globs]
        return self.repo.git.answer("grep", "-qIE", "-e", pattern, self.job.tree, "--", *paths) is not None

    def _build_and_run(self, launch: Launch, prefix: Sequence[str]) -> Run:
        job, seconds = self.job, 0.0
        for words in job.gate.build_commands:
            argv = [*prefix, self._build_program(words[0], launch), *words[1:]]
            with traced(f"build {job.name}"):
                ended = self._run_command(argv, job.gate.cwd, launch.env)
            seconds += ended.seconds
            if ended.has_failed:
                return self._failed_build(words, ended)
        run = self._run_gate(launch, prefix)
        return replace(run, seconds=seconds + run.seconds)

    def _build_program(self, word: str, launch: Launch) -> str:
        borrowed = self.provider.bin_directories(self.job)
        program = commands.resolve(self.repo, self.job, word, borrowed)
        # The gate's own PATH leads to its copy of what is borrowed, and to what was prepared.
        is_from_path = program in (word, shutil.which(word)) or Path(program).parent in borrowed
        return self._look_up(word, launch) if "/" not in word and is_from_path else program

    def _failed_build(self, words: Sequence[str], ended: Ended) -> Run:
        why = f"its build command '{shlex.join(words)}' failed"
        with self.log.open("ab") as log:
            log.write(os.fsencode(f"git lot: '{self.job.name}' did not run, since {why}\n"))
        with self.log.open("rb") as output:
            ended = ended._replace(log=file_digest(output, "sha256").hexdigest())
        report = Report(incomplete=why) if self.job.suite.runners else None
        return Run(*ended, (), report, Footprint(is_complete=False))

    def _run_gate(self, launch: Launch, prefix: Sequence[str]) -> Run:
        job = self.job
        if "/" not in launch.argv[0]:
            launch.argv[0] = self._look_up(launch.argv[0], launch)
        launch.stops_at_failure = job.stops_at_failure and job.suite.can_stop
        job.suite.instrument(launch)
        requests.instrument(launch)
        new_cases = job.suite.follower(launch)

        def follow() -> None:
            cases = new_cases()
            is_asked = self.listener is not None and self.listener(cases)
            # A runner's other workers learn of a failure in this way too.
            has_failed = launch.stops_at_failure and any(case.outcome in BAD for case in cases)
            if job.suite.can_stop and (is_asked or has_failed):
                launch.ask_to_stop()

        argv, is_followed = [*prefix, *launch.argv], self.listener or launch.stops_at_failure
        ended = self._run_command(argv, job.gate.cwd, launch.env, follow if is_followed else None)
        with traced(f"read the results of {job.name}"):
            report = job.suite.read(launch, self.log, ended.exit_code)
            run = Run(*ended, (), report, job.suite.observe(launch), started=job.suite.started(launch))
        self._footprint = run.footprint
        if _was_stopped(run, launch):
            return replace(run, ending=Ending.STOPPED, footprint=Footprint(is_complete=False))
        return run

    def _look_up(self, word: str, launch: Launch) -> str:
        """Find a program on the gate's PATH, whose directories the sandbox may show at other paths."""
        views = [*reversed(self._mounts), Mount(self.checkout.root, self.root)] if self.sandboxed else []
        for entry in map(Path, launch.env["PATH"].split(os.pathsep)):
            real = (source / entry.relative_to(at) for source, at in views if entry.is_relative_to(at))
            if shutil.which(word, path=next(real, entry)):
                return str(entry / word)
        raise commands.not_installed(self.job.name, word)

    def _install(self, argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> None:
        name, program = self.job.name, argv[0]
        self.observes_reads = False  # We don't see which programs an installer starts.
        if tuple(argv) == self.job.gate.prepare_argv:
            program = commands.resolve(self.repo, self.job, program, (), is_prepare=True)
            if "/" not in program:
                raise commands.not_installed(name, program)
        with traced(f"prepare {name}"):
            ended = self._run_command([program, *argv[1:]], cwd, env)
        if ended.has_failed:
            kept = shutil.copyfile(self.log, self.repo.cache / "prepare.log")
            message = f"'{' '.join(argv)}' could not prepare the dependencies of '{name}'"
            raise LotError(Problem(Code.PREPARE_FAILED, message, f"its output is in '{kept}'", name))

    def _run_command(
        self, argv: Sequence[str], cwd: str, env: Mapping[str, str], follow: Callable[[], None] | None = None
    ) -> Ended:
        """Run one command in the checkout, with its output going to the log."""
        if not (self.checkout.root / cwd).is_dir():
            message = os.fsencode(f"the directory '{cwd}' is not in the tree\n")
            self.log.write_bytes(message)
            return Ended(Ending.EXITED, 127, 0, sha256(message).hexdigest())
        argv, env = [*self._sandbox(cwd), *argv], {**env, "PWD": str(self.root / cwd)}
        limits = (self.job.gate, self.log, self.slot.lock, self.cancellation)
        return run_process(
            argv, self.checkout.root / cwd, env, *limits, sandboxed=self.sandboxed, follow=follow
        )

    def _sandbox(self, cwd: str) -> list[str]:
        """Return the words to put before a command; none without a sandbox."""
        places = self.checkout.root, self.root, self.scratch
        return bubblewrap(self.repo, *places, self._stores, self._mounts, cwd) if self.sandboxed else []


def _was_stopped(run: Run, launch: Launch) -> bool:
    """Return True if our use of the runner's switch may have left tests out."""
    if run.ending is not Ending.EXITED or not (run.report and run.report.incomplete):
        return False
    return launch.is_asked_to_stop or (launch.stops_at_failure and bool(run.failures))
