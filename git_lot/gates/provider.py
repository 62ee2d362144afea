"""Finds what a job's tree leaves out: installed dependencies and generated files, borrowed or to be prepared."""

from functools import cache, partial
from pathlib import Path

from git_lot.gates.job import Job
from git_lot.repo.repository import Repository, ignored_paths
from git_lot.rules.contract import Gate
from git_lot.rules.ids import TreeId
from git_lot.runners.environments import fingerprints
from git_lot.runners.environments.borrowed import Borrowed, Worktree
from git_lot.runners.environments.dependencies import Dependencies, DependencyResolver
from git_lot.runners.environments.scanning import Scanner
from git_lot.runners.environments.search import Search, has_environment


class EnvironmentProvider:
    """Serves the jobs of one base. It looks at the worktrees once, and remembers what it saw."""

    def __init__(self, repo: Repository) -> None:
        self._repo, self.scanner = repo, Scanner(repo.cache.resolve())
        self._worktrees = [Worktree(root, cache(partial(ignored_paths, root))) for root in repo.roots]
        self._environments: dict[Gate, list[Borrowed]] = {}

    def installed_worktree(self) -> Path:
        """Return the first worktree with an environment, which needs no copy if the gate sees it at that path."""
        return next(filter(has_environment, self._repo.roots), self._repo.roots[0])

    def _search(self, job: Job, tree: TreeId) -> Search:
        objects, borrow = self._repo.objects, (*self._repo.config.personal_list("lot.borrow"), *job.borrow)
        return Search(self._worktrees, objects.tree(job.base_tree), objects.tree(tree), job.gate, borrow)

    def bin_directories(self, job: Job) -> list[Path]:
        """Return the directories of borrowed programs, at their own paths, nearest to the gate's `cwd` first."""
        if job.gate not in self._environments:
            self._environments[job.gate] = self._search(job, job.base_tree).environments()
        used = [item for item in self._environments[job.gate] if item.is_used_from(job.gate.cwd)]
        return [item.root / item.bin_directory for item in used if item.bin_directory]

    def needs(self, job: Job) -> Dependencies:
        """Return what the job borrows and what is prepared for it. Raises `environment-stale`."""
        search, is_base = self._search(job, job.tree), job.on == "base"
        resolver = DependencyResolver(search, self.scanner, is_workspace=job.is_workspace, is_base=is_base)
        return resolver.resolve()

    def fingerprint(self, job: Job) -> str:
        """Return a digest that changes with what the job would borrow. Raises `environment-stale`."""
        return fingerprints.fingerprint(self.scanner, self.needs(job))

    def what_changed(self, job: Job, earlier_fingerprint: str) -> str:
        """Say why the job's fingerprint is not that of an earlier run, naming a file or package."""
        return fingerprints.describe_change(self.scanner, self.needs(job), earlier_fingerprint)
