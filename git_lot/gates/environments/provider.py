"""Gives gates what a tree leaves out: virtualenvs, node_modules and generated files, borrowed or prepared."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from git_lot.gates.environments import pythons
from git_lot.gates.environments.borrowed import Borrowed, Kind, RunContext, Worktree, environment_kinds
from git_lot.gates.environments.dependencies import Dependencies, DependencyResolver
from git_lot.gates.environments.import_guard import add_import_guard, mark_start_of_gate
from git_lot.gates.environments.placement import Placement
from git_lot.gates.environments.prepared import prepare
from git_lot.gates.environments.scanning import Scanner
from git_lot.gates.environments.search import Search, has_node_modules
from git_lot.repo.repository import ignored_paths
from git_lot.repo.tracing import traced
from git_lot.rules.contract import Gate
from git_lot.rules.digests import digest
from git_lot.rules.trees import Tree


class EnvironmentProvider:
    def __init__(self, roots: Sequence[Path], base: Tree, borrow: tuple[str, ...], cache_dir: Path) -> None:
        """`roots` is this worktree, then the main one if that is another; empty in a bare repository."""
        self._worktrees = [Worktree(root, cache(partial(ignored_paths, root))) for root in roots]
        self._roots, self._base, self._borrow, self._cache = roots, base, borrow, cache_dir.resolve()
        self._environments: dict[Gate, list[Borrowed]] = {}
        self._scanner = Scanner(self._cache)
        with_environment = [root for root in roots if has_node_modules(root) or pythons.virtualenv_in(root)]
        if with_environment:
            self._scanner.start_early(with_environment[0])
        # Where the sandbox shows the checkout. At the path where it was installed, an environment needs no copy.
        self.mount_point = [*with_environment, *roots, cache_dir / "workspace"][0]

    def close(self) -> None:
        self._scanner.wait()

    def _search(self, gate: Gate, tree: Tree) -> Search:
        return Search(self._worktrees, self._base, tree, gate, self._borrow)

    def bin_directories(self, gate: Gate) -> list[Path]:
        """Directories of borrowed programs, at their own paths, nearest to the gate's `cwd` first."""
        if gate not in self._environments:
            self._environments[gate] = self._search(gate, self._base).environments()
        used = [item for item in self._environments[gate] if item.is_used_from(gate.cwd)]
        return [item.root / item.bin_directory for item in used if item.bin_directory]

    def fingerprint(self, gate: Gate, tree: Tree, is_workspace: bool) -> str:
        """Changes whenever what this gate would borrow for this tree does. Raises `environment-stale`."""
        needed = DependencyResolver(self._search(gate, tree), is_workspace).resolve()
        borrowed = [(part.path, self._scanner.state(part)) for item in needed.borrowed for part in item.parts]
        # These names hold the versions; edits in place are not seen here.
        host_packages = [(str(site), pythons.distributions(site)) for site in needed.host_sites]
        return digest([borrowed, [command.key for command in needed.installs], host_packages])

    @contextmanager
    def provide(self, run: RunContext, is_workspace: bool) -> Iterator[Placement]:
        """Put the environments in place for one run, and adjust its launch to load the checkout's code."""
        search = self._search(run.launch.gate, run.tree)
        placement = Placement(run, self._base, self._roots, self._cache, self._scanner)
        try:
            with traced("provide environments"):
                self._place(run, search, DependencyResolver(search, is_workspace).resolve(), placement)
            yield placement
        finally:
            placement.take_copies_out()

    def _place(self, run: RunContext, search: Search, needed: Dependencies, placement: Placement) -> None:
        placement.redirect_launch(needed.stale)
        has_virtualenv = any(item.kind is Kind.PYTHON for item in needed.borrowed)
        may_run_python = has_virtualenv or environment_kinds(run.launch.gate.argv[0])
        if may_run_python:
            add_import_guard(run.launch, placement.to_checkout, search.projects, needed.host_sites)

        built_at: dict[Borrowed, Path] = {}
        for command in needed.installs:
            prepared = prepare(command, run, search, self._cache)
            built_at |= dict.fromkeys(prepared.borrowed, prepared.built_at)
        placement.put_first_on_path(list(built_at))
        taken = {item.path for item in built_at}
        built_at |= {item: item.root for item in needed.borrowed if item.path not in taken}
        for item, root in built_at.items():
            placement.place(item, root)
        if may_run_python:
            mark_start_of_gate(run.launch)
        placement.finish()
