"""An engine whose gates run on a cluster's workers. Their runs are stored here, apart from this machine's own."""

import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Lock

from msgspec.structs import replace

from git_lot import __version__
from git_lot.gates import variables
from git_lot.gates.cluster import worker as remote
from git_lot.gates.cluster.addresses import checked_address, cluster_failed
from git_lot.gates.cluster.connection import Connection, Worker, WorkerLost
from git_lot.gates.cluster.messages import CHUNK_BYTES, News, Order, Outcome, decode
from git_lot.gates.cluster.sending import send_lacking
from git_lot.gates.engine import _CHOICE, _RECORD, Engine, Finished, _ResolvedJob
from git_lot.gates.exclusion import Turns
from git_lot.gates.job import Job, Watch
from git_lot.gates.reasons import by_name
from git_lot.ledger.database import encode
from git_lot.ledger.ledger import Ledger
from git_lot.repo.background import in_background
from git_lot.repo.checkout_repository import target_branch
from git_lot.repo.files import temporary_directory
from git_lot.repo.git import without_credentials
from git_lot.repo.mirror import Needs
from git_lot.repo.repository import Repository
from git_lot.repo.submodules import submodule_homes
from git_lot.rules.digests import digest
from git_lot.rules.progress import Progress
from git_lot.rules.reports import Run
from git_lot.rules.results import label

_WORKER, _STATES = "worker", "states at the worker"
_TRIES = 3
_OF_THE_MACHINE = ("PATH", "HOME", "TMPDIR")
_WATCHED_NEWS, _UNWATCHED_NEWS = 0.5, 5  # seconds from one question to the next


class ClusterEngine(Engine):
    def __init__(self, repo: Repository, ledger: Ledger, progress: Progress, address: str) -> None:
        self._address = checked_address(address)
        super().__init__(repo, ledger, progress)
        self._connecting = in_background(partial(Connection, self._address, progress))
        # Clones of one remote share a worker's mirror, checkouts and prepared dependencies.
        urls = [without_credentials(repo.config.get(f"remote.{name}.url") or "") for name in repo.remotes]
        self._project = digest(urls[:1] or [socket.gethostname(), str(repo.common_dir)])[:16]
        self._needs: dict[str, Needs] = {}
        self._sending: dict[Worker, Lock] = {}
        self._states: dict[str, dict[str, str]] = {}

    @property
    def _cluster(self) -> Connection:
        return self._connecting.result()

    def cluster_places(self) -> int:
        return sum(worker.threads for worker in self._cluster.usable_workers(self.cancellation))

    def environment_notes(self, job: Job, *, is_base_red: bool) -> list[str]:
        return []  # Workers borrow nothing from here.

    def close(self) -> None:
        if not self._connecting.exception():
            self._cluster.close()
        super().close()

    def program(self, job: Job) -> str:
        """The worker looks it up, by its own PATH and list of allowed commands."""
        return job.gate.argv[0]

    def warm_up(self, job: Job, *, fill_checkout: bool) -> None:
        """No checkout is used here."""

    def recall(self, job: Job) -> Finished | None:
        finished = super().recall(job)
        return self._with_worker(finished) if finished else None

    def run(
        self, job: Job, *, reuse: bool, before: Callable[[], None], watch: Watch | None = None
    ) -> Finished:
        return self._with_worker(super().run(job, reuse=reuse, before=before, watch=watch))

    def _with_worker(self, finished: Finished) -> Finished:
        ingredients = self.ledger.runs.ingredients(finished.result.run) or {}
        finished.result.worker = ingredients.get(_WORKER, self._address)
        return finished

    def _resolve(self, job: Job) -> _ResolvedJob:
        """What the client decides. The rest of what a run depends on is asked of a worker."""
        config = self.repo.config
        sent = {*job.gate.env, *variables.let_in(config)}.difference(_OF_THE_MACHINE)
        env = {name: value for name, value in variables.passed(config, job.gate.env).items() if name in sent}
        key_parts = {
            "tree": job.tree,
            "gate's definition": digest([job.gate, job.suite.watching]),
            _CHOICE: digest(job.task),
            "environment": by_name(env),
            "set of initialised submodules": digest(sorted(submodule_homes(self.repo, job.tree))),
            "cluster": self._address,
            "version of git-lot": __version__,
        }
        key = digest([job.name, key_parts | {"tree": ""}])[:32] + digest(job.tree)[:32]
        return _ResolvedJob(key, key_parts, self.program(job), env)

    def _outdated(self, job: Job, key: str, key_parts: dict[str, str]) -> str:
        """The worker that made the run must still be as it was. If it is gone, another must be just like it."""
        ingredients = self.ledger.runs.ingredients(key) or {}
        if why := super()._outdated(job, key, key_parts | {_WORKER: "", _STATES: ""}):
            return why
        if _STATES not in ingredients:
            return "its record can't be read"
        then = decode(ingredients[_STATES], dict[str, str])
        workers = self._cluster.usable_workers(self.cancellation)
        worker = next((item for item in workers if item.name == ingredients[_WORKER]), workers[0])
        with suppress(WorkerLost):
            now = self._states_at(worker, job, list(then))
            if now == then:
                return ""
            if worker.name == ingredients[_WORKER]:
                return f"the worker's {next(name for name in then if then[name] != now[name])} changed"
        return "its worker is gone"

    def _states_at(self, worker: Worker, job: Job, names: list[str]) -> dict[str, str]:
        """Asked once in a command, for all the parts and short runs of a gate on one tree."""
        key = digest([worker, job.name, job.gate, job.tree, job.base_tree, job.history, job.borrow, names])
        if key not in self._states:
            order = self._send(worker, job, {})
            answer = self._cluster.call(worker, self.cancellation, remote.states, order, names)
            self._states[key] = decode(answer, dict[str, str])
        return self._states[key]

    def _run_and_store(
        self, job: Job, resolved: _ResolvedJob, watch: Watch | None, *, builds_anew: bool
    ) -> Run:
        lost: list[Worker] = []
        activity = label(job.name, job.on)
        # An exclusive gate may guard something that all machines share, such as a database.
        with Turns(self.repo, job, self.progress, self.cancellation).among_gates():
            for _ in range(_TRIES):
                where = "before it began"
                try:
                    self.progress.state(activity, "waiting for a worker")
                    with self._cluster.place(self.cancellation, lost) as (worker, place):
                        self.progress.state(activity, f"on {worker.name}")
                        where = f"on the worker '{worker.name}'"
                        lost.append(worker)
                        order = self._send(worker, job, resolved.env)
                        self._cluster.call(worker, self.cancellation, remote.start, place, order, builds_anew)
                        outcome = self._follow(worker, place, watch)
                        self._store(worker, place, job, resolved, outcome)
                        return outcome.run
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
            return self._cluster.call(worker, self.cancellation, function, self._project, *args)

        with self._sending.setdefault(worker, Lock()):
            send_lacking(call, self._needs[key], repo.cache)
        folder = repo.roots[-1].name if repo.roots else repo.common_dir.name.removesuffix(".git")
        job = replace(
            job,
            suite=replace(job.suite, protections=()),
            is_workspace=False,
            may_overlap=True,
            target=target_branch(repo, job.target),
        )
        return encode(Order(self._project, folder, self._needs[key].layout, job, env))

    def _follow(self, worker: Worker, place: str, watch: Watch | None) -> Outcome:
        should_stop, seconds = False, _WATCHED_NEWS if watch else _UNWATCHED_NEWS
        while True:
            answer = self._cluster.call(worker, self.cancellation, remote.news, place, should_stop, seconds)
            news = decode(answer, News)
            if news.outcome:
                return news.outcome
            if watch and news.is_running and not should_stop:
                should_stop = watch(news.cases)

    def _store(self, worker: Worker, place: str, job: Job, resolved: _ResolvedJob, outcome: Outcome) -> None:
        observed = {_WORKER: worker.name, _STATES: encode(outcome.states), _RECORD: outcome.record}
        ingredients = resolved.key_parts | observed
        with temporary_directory(self.repo.cache) as directory:
            self._fetch_log(worker, place, outcome.run.log, directory / "log")
            self.ledger.runs.put(resolved.key, job.name, ingredients, outcome.run, directory / "log")

    def _fetch_log(self, worker: Worker, place: str, log: str, into: Path) -> None:
        with into.open("wb") as file:
            read = partial(self._cluster.call, worker, self.cancellation, remote.read_log, place, log)
            while file.write(read(file.tell())) == CHUNK_BYTES:
                pass
