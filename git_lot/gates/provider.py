"""Gives gates what a tree leaves out: virtualenvs, node_modules and generated files, borrowed or prepared."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from git_lot.gates import variables
from git_lot.gates.job import Job
from git_lot.repo.repository import Repository, ignored_paths
from git_lot.repo.tracing import traced
from git_lot.rules.contract import Gate
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.runners.environments import pythons
from git_lot.runners.environments.borrowed import Borrowed, Worktree
from git_lot.runners.environments.changes import describe_change, remember_states
from git_lot.runners.environments.dependencies import Dependencies, DependencyResolver
from git_lot.runners.environments.placement import Placement
from git_lot.runners.environments.prepared import Installer
from git_lot.runners.environments.scanning import Scanner
from git_lot.runners.environments.search import Search, has_node_modules
from git_lot.runners.launch import Launch


class EnvironmentProvider:
    """For the jobs of one base. It looks at the worktrees once, and remembers what it saw."""

    def __init__(self, repo: Repository) -> None:
        self._objects, self._cache = repo.objects, repo.cache.resolve()
        self._config = repo.config
        self._worktrees = [Worktree(root, cache(partial(ignored_paths, root))) for root in repo.roots]
        self._environments: dict[Gate, list[Borrowed]] = {}
        self._scanner = Scanner(self._cache)
        # Where the sandbox shows the checkout. At the path where it was installed, an environment needs no copy.
        installed = [root for root in repo.roots if has_node_modules(root) or pythons.virtualenv_in(root)]
        self.mount_point = [*installed, *repo.roots, repo.cache / "workspace"][0]

    def _search(self, job: Job, tree: TreeId) -> Search:
        base = self._objects.tree(job.base_tree)
        borrow = (*self._config.personal_list("lot.borrow"), *job.borrow)
        return Search(self._worktrees, base, self._objects.tree(tree), job.gate, borrow)

    def bin_directories(self, job: Job) -> list[Path]:
        """Directories of borrowed programs, at their own paths, nearest to the gate's `cwd` first."""
        if job.gate not in self._environments:
            self._environments[job.gate] = self._search(job, job.base_tree).environments()
        used = [item for item in self._environments[job.gate] if item.is_used_from(job.gate.cwd)]
        return [item.root / item.bin_directory for item in used if item.bin_directory]

    def needs(self, job: Job) -> Dependencies:
        """Return what the job borrows and what is prepared for it. Raises `environment-stale`."""
        search, is_base = self._search(job, job.tree), job.on == "base"
        return DependencyResolver(
            search, self._scanner, is_workspace=job.is_workspace, is_base=is_base
        ).resolve()

    def fingerprint(self, job: Job) -> str:
        """Changes whenever what the job would borrow does. Raises `environment-stale`."""
        return self._fingerprint(self.needs(job))

    def _fingerprint(self, needed: Dependencies) -> str:
        borrowed = [(part.path, self._scanner.state(part)) for item in needed.borrowed for part in item.parts]
        # These names hold the versions; edits in place are not seen here.
        host_packages = [(str(site), pythons.distributions(site)) for site in needed.host_sites]
        return digest([borrowed, [command.key for command in needed.installs], host_packages])

    def what_changed(self, job: Job, earlier_fingerprint: str) -> str:
        """Return why the job's fingerprint is not that of an earlier run, naming a file or package."""
        return describe_change(self._scanner, self.needs(job), earlier_fingerprint)

    @contextmanager
    def provide(
        self, job: Job, launch: Launch, copies: Path, installer: Installer, sandboxed: bool
    ) -> Iterator[Placement]:
        """Put the environments in place for one run. `copies` is where this checkout keeps its copies."""
        search = self._search(job, job.tree)
        launch.env = variables.for_downloads(self._config) | launch.env
        placement = Placement(launch, search, self._scanner, self._cache, copies, sandboxed)
        try:
            with traced("provide environments"):
                needed = self.needs(job)
                remember_states(self._scanner, needed, self._fingerprint(needed))
                placement.place_all(needed, installer)
            yield placement
        finally:
            for directory in placement.copies:
                directory.move_out()
