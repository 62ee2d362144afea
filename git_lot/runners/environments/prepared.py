"""Installs dependencies in the checkout, and keeps the result in the cache for later runs to borrow."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from git_lot.repo.files import remove
from git_lot.repo.locks import locked
from git_lot.rules.trees import DIRECTORY, Tree
from git_lot.runners.environments.borrowed import Borrowed, Kind, Worktree
from git_lot.runners.environments.files import is_directory, names_in
from git_lot.runners.environments.install_commands import InstallCommand
from git_lot.runners.environments.package_managers import PACKAGE_MANAGERS
from git_lot.runners.environments.search import Search
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import join

# What an installer needs to reach the user's registries, beside its own variables. Unlike a gate, it may see tokens.
_NETWORK_VARIABLES = r"(corepack|ssl_cert)_.*|.*_(proxy|ca_bundle|ca_certs)"

# Runs (argv, cwd, env) in the checkout as the gate would be run; raises `prepare-failed`.
Installer = Callable[[Sequence[str], str, Mapping[str, str]], None]


def prepare(
    command: InstallCommand, installer: Installer, launch: Launch, search: Search, cache: Path
) -> dict[Borrowed, Path]:
    """Return what the command installs, each with the root that it was built at. It runs unless that is kept."""
    directory, checkout = cache / "prepared" / command.key[:32], launch.checkout
    with locked(directory.with_suffix(".lock")):
        if kept := _load(directory):
            os.utime(directory)
            return kept
        remove(directory)
        _install(command, installer, launch)
        made = list(_untracked(search.tree, checkout))
        worktree = Worktree(checkout, lambda: made)
        found = Search([worktree], search.base, search.tree, search.gate, search.borrow).everything()
        found = [item for item in found if not item.is_outside]
        if all(item.kind in (Kind.METADATA, Kind.EXTENSION) for item in found):
            return {}  # nothing that we could keep, so its output stays for this run
        _store(found, launch.root, directory)
        # The rest may have been built from this tree's code, and no later run would have it.
        for path in made:
            remove(checkout / path)
        return _load(directory)


def _install(command: InstallCommand, installer: Installer, launch: Launch) -> None:
    """Run the command, and undo its changes to other managers' lockfiles, which are not the gate's doing."""
    checkout = launch.checkout.resolve()
    paths = [checkout / command.cwd / name for manager in PACKAGE_MANAGERS for name in manager.rewrites]
    before = {path: path.read_bytes() for path in paths if path.is_file()}
    installer(command.argv, command.cwd, _installer_variables(launch.env))
    for path, content in before.items():
        if path.resolve().is_relative_to(checkout):
            path.write_bytes(content)


def _installer_variables(gate_variables: dict[str, str]) -> dict[str, str]:
    prefixes = tuple(prefix for manager in PACKAGE_MANAGERS for prefix in manager.user_variables)
    env = {
        name: value
        for name, value in os.environ.items()
        if name.lower().startswith(prefixes) or re.fullmatch(_NETWORK_VARIABLES, name.lower())
    }
    env |= gate_variables
    withheld = {"VIRTUAL_ENV", "CONDA_PREFIX"}
    for manager in PACKAGE_MANAGERS:
        env |= manager.install_variables
        withheld.update(manager.withheld_variables)
    return {name: value for name, value in env.items() if name not in withheld}


def _untracked(tree: Tree, checkout: Path) -> Iterator[str]:
    directories = [""]
    for directory in directories:
        tracked = tree.listing(directory)
        for name in names_in(checkout / directory):
            path = join(directory, name)
            if name not in tracked and path != ".git":
                yield path
            elif name in tracked and tracked[name].mode == DIRECTORY and is_directory(checkout / path):
                directories.append(path)


def _store(found: list[Borrowed], built_at: Path, directory: Path) -> None:
    """Move these from the checkout into the cache. The record is written last, and marks them as complete."""
    for item in found:
        for part in item.parts:
            (directory / "files" / part.path).parent.mkdir(parents=True, exist_ok=True)
            part.source.rename(directory / "files" / part.path)
    rows = [(item.kind.value, item.path, item.ignored_parts) for item in found]
    (directory / "record").write_text(json.dumps([str(built_at), rows]))


def _load(directory: Path) -> dict[Borrowed, Path]:
    """Return what was stored, or nothing unless all of it is there."""
    try:
        built_at, rows = json.loads((directory / "record").read_bytes())
        items = [Borrowed(Kind(kind), path, directory / "files", tuple(parts)) for kind, path, parts in rows]
    except (FileNotFoundError, ValueError, TypeError):
        return {}
    return dict.fromkeys(items, Path(built_at)) if all(os.path.lexists(item.source) for item in items) else {}
