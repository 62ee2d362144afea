"""A detected suite's command, as this machine is set up to run it. Each choice runs the whole suite."""

import os
import shutil
import sys
from pathlib import Path

from msgspec.structs import replace

from git_lot.rules.contract import Gate
from git_lot.rules.trees import Tree
from git_lot.runners.environments import pythons
from git_lot.runners.environments.package_managers import nearest_lockfile
from git_lot.runners.manifests import is_file, join
from git_lot.runners.python.tox import environment_for


def as_installed(worktrees: list[Path], tree: Tree, gates: dict[str, Gate]) -> dict[str, Gate]:
    """Replace each gate that could not even start here by the project's other way to run the same tests."""
    return {name: _runnable(worktrees, tree, gate) for name, gate in gates.items()}


def _runnable(worktrees: list[Path], tree: Tree, gate: Gate) -> Gate:
    def exists(path: str) -> bool:
        path = join(gate.cwd, path)
        return is_file(tree, path) or any(os.path.exists(root / path) for root in worktrees)

    match gate.argv:
        case ("bundle", "exec", "rspec") if not (exists("Gemfile.lock") or exists("gems.locked")):
            other: tuple[str, ...] = ("rspec",)
        case ("vendor/bin/phpunit", *arguments) if not exists("vendor/bin/phpunit"):
            other = ("phpunit", *arguments)
        case ("cargo", "nextest", *_) if not _has_nextest():
            other = ("cargo", "test", "--workspace")
        case ("python3", "-m", "pytest" | "django", *_) if _needs_tox(worktrees, tree, gate):
            other = tox_command(tree, gate)
        case _:
            return gate
    return replace(gate, run=other) if other and shutil.which(other[0]) else gate


def _has_nextest() -> bool:
    cargo_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    return bool(shutil.which("cargo-nextest") or os.path.exists(cargo_home / "bin/cargo-nextest"))


def tox_command(tree: Tree, gate: Gate) -> tuple[str, ...]:
    """Return the command that runs the gate's tests by tox; empty unless it is Python's and has a tox.ini."""
    if gate.argv[0] != "python3" or not is_file(tree, join(gate.cwd, "tox.ini")):
        return ()
    return ("tox", "-e", environment_for(tree, gate.cwd, "py{}{}".format(*sys.version_info)))


def _needs_tox(worktrees: list[Path], tree: Tree, gate: Gate) -> bool:
    """Return True if the Python that the gate would get lacks its module, and no lockfile would bring it."""
    if not is_file(tree, join(gate.cwd, "tox.ini")) or nearest_lockfile(tree, gate.cwd, "python", gate.argv):
        return False
    places = [root / gate.cwd for root in worktrees]
    virtualenvs = [place / name for place in places if (name := pythons.virtualenv_in(place))]
    virtualenvs += [path for place in places for path in pythons.managed_virtualenvs(place)]
    sites = pythons.site_directories(*virtualenvs, *filter(None, [pythons.activated()]))
    if not sites:
        sites = pythons.site_directories(*pythons.virtualenvs_on_path())
        sites += pythons.host_site_directories(worktrees)
    return not any(os.path.isdir(site / gate.argv[2]) for site in sites)
