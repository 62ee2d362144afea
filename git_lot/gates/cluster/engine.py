"""An engine whose gates run on a cluster's workers. Their runs are stored here, apart from this machine's own."""

import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from threading import Lock

from msgspec.structs import replace

from git_lot.gates import variables
from git_lot.gates.cluster import worker as remote
from git_lot.gates.cluster.addresses import checked_address, cluster_failed
from git_lot.gates.cluster.connection import Connection, Worker, WorkerLost
from git_lot.gates.cluster.messages import CHUNK_BYTES, News, Order, Outcome, decode
from git_lot.gates.cluster.sending import send_lacking
from git_lot.gates.engine import Engine, Finished
from git_lot.gates.exclusion import Turns
from git_lot.gates.job import Job, Listener
from git_lot.gates.record import Record
from git_lot.gates.reuse import ResolvedJob
from git_lot.gates.surroundings import project_name
from git_lot.ledger.database import encode
from git_lot.ledger.ledger import Ledger
from git_lot.repo.background import in_background
from git_lot.repo.checkout_repository import target_branch
from git_lot.repo.files import temporary_directory
from git_lot.repo.git import without_credentials
from git_lot.repo.mirror import Needs
from git_lot.repo.repository import Repository
from git_lot.rules.digests import digest
from git_lot.rules.progress import Progress
from git_lot.rules.reports import Run
from git_lot.rules.results import label

_TRIES = 3
_OF_THE_MACHINE = ("PATH", "HOME", "TMPDIR")
_OFTEN, _SELDOM = 0.5, 5  # seconds from one question to the next, with and without a `Listener`


class ClusterEngine(Engine):
    def __init__(self, repo: Repository, ledger: Ledger, progress: Progress, address: str) -> None:
        self._address = checked_address(address)
        super().__init__(repo, ledger, progress)
        self._connecting = in_background(partial(Connection, self._address, progress, self.cancellation))
        # Clones of one remote share a worker's mirror, checkouts and prepared dependencies.
        urls = [without_credentials(repo.config.get(f"remote.{name}.url") or "") for name in repo.remotes]
        self._project = digest(urls[:1] or [socket.gethostname(), str(repo.common_dir)])[:16]
        self._needs: dict[str, Needs] = {}
        self._sending: dict[Worker, Lock] = {}
        self._states: dict[str, dict[str, str]] = {}

    @property
    def _cluster(self) -> Connection:
        return self._connecting.result()

    def close(self) -> None:
        if not self._connecting.exception():
            self._cluster.close()
        super().close()

    def cluster_places(self) -> int:
        return sum(worker.threads for worker in self._cluster.usable_workers())

    def program(self, job: Job) -> str:
        """Return the gate's first word. The worker looks it up, by its own PATH and list of allowed commands."""
        return job.gate.argv[0]

    def environment_notes(self, job: Job, *, is_base_red: bool) -> list[str]:
        return []  # Workers borrow nothing from here.

    def _finished(self, job: Job, key: str, run: Run, why: str | None) -> Finished:
        finished, record = super()._finished(job, key, run, why), self._stored.record(key)
        finished.result.worker = record.worker if record else self._address
        return finished

    def _resolve(self, job: Job) -> ResolvedJob:
        """Resolve what the client decides. The rest of what a run depends on is among its record's states."""
        config = self.repo.config
        sent = {*job.gate.env, *variables.let_in(config)}.difference(_OF_THE_MACHINE)
        env = {name: value for name, value in variables.passed(config, job.gate.env).items() if name in sent}
        return ResolvedJob(self.repo, job, self.program(job), env, {"cluster": self._address})

    def _change_outside(self, job: Job, record: Record) -> str:
        """Say what has changed at the worker that made the run. If that is gone, another must be just like it."""
        workers, then = self._cluster.usable_workers(), record.states
        worker = next((item for item in workers if item.name == record.worker), workers[0])
        with suppress(WorkerLost):
            now = self._states_at(worker, job, list(then))
            if now == then:
                return ""
            if worker.name == record.worker:
                return f"the worker's {next(name for name in then if then[name] != now[name])} changed"
        return "its worker is gone"

    def _states_at(self, worker: Worker, job: Job, names: list[str]) -> dict[str, str]:
        """Ask the worker for these states, once for all the parts and short runs of a gate on one tree."""
        key = digest([worker, job.name, job.gate, job.tree, job.base_tree, job.history, job.borrow, names])
        if key not in self._states:
            answer = self._cluster.call(worker, remote.states, self._send(worker, job, {}), names)
            self._states[key] = decode(answer, dict[str, str])
        return self._states[key]

    def _run_and_store(self, resolved: ResolvedJob, listener: Listener | None, *, builds_anew: bool) -> Run:
        job, lost = resolved.job, list[Worker]()
        activity = label(job.name, job.on)
        # An exclusive gate may guard something that all machines share, such as a database.
        with Turns(self.repo, job, self.progress, self.cancellation).among_gates():
            for _ in range(_TRIES):
                where = "before it began"
                try:
                    self.progress.state(activity, "waiting for a worker")
                    with self._cluster.place(lost) as (worker, place):
                        self.progress.state(activity, f"on {worker.name}")
                        where = f"on the worker '{worker.name}'"
                        lost.append(worker)
                        order = self._send(worker, job, resolved.env)
                        self._cluster.call(worker, remote.start, place, order, builds_anew)
                        return self._store(worker, place, resolved, self._follow(worker, place, listener))
                except WorkerLost as error:
                    reason = str(error)
                    self.progress.note(f"a run of '{job.name}' was lost {where}: {reason}")
        message = f"the cluster lost {_TRIES} runs of '{job.name}', the last {where}: {reason}"
        raise cluster_failed(message, "see the logs of the scheduler and the workers")

    def _send(self, worker: Worker, job: Job, env: dict[str, str]) -> str:
        """Give the worker all that the job needs, and return the order for it."""
        repo, trees = self.repo, [job.tree, job.base_tree, job.history.base_tree]
        key = digest([trees, job.parent])
        if key not in self._needs:
            self._needs[key] = Needs(repo, trees, job.parent)

        def call(function: Callable[..., object], *args: object) -> object:
            return self._cluster.call(worker, function, self._project, *args)

        with self._sending.setdefault(worker, Lock()):
            send_lacking(call, self._needs[key], repo.cache)
        suite, target = replace(job.suite, protections=()), target_branch(repo, job.target)
        job = replace(job, suite=suite, target=target, is_workspace=False, may_overlap=True)
        return encode(Order(self._project, project_name(repo), self._needs[key].layout, job, env))

    def _follow(self, worker: Worker, place: str, listener: Listener | None) -> Outcome:
        should_stop, seconds = False, _OFTEN if listener else _SELDOM
        while True:
            news = decode(self._cluster.call(worker, remote.news, place, should_stop, seconds), News)
            if news.outcome:
                return news.outcome
            if listener and news.is_running and not should_stop:
                should_stop = listener(news.cases)

    def _store(self, worker: Worker, place: str, resolved: ResolvedJob, outcome: Outcome) -> Run:
        """Fetch the run's log, and put the run into our ledger."""
        read = partial(self._cluster.call, worker, remote.read_log, place, outcome.run.log)
        with temporary_directory(self.repo.cache) as directory:
            log = directory / "log"
            with log.open("wb") as file:
                while file.write(read(file.tell())) == CHUNK_BYTES:
                    pass
            self._stored.put(resolved, outcome.run, replace(outcome.record, worker=worker.name), log)
        return outcome.run
