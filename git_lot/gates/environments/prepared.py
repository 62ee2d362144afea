"""Installing dependencies in the checkout, and keeping the result in the cache for later runs to borrow."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import DecodeError, msgpack

from git_lot.gates.environments.borrowed import Borrowed, Kind, RunContext, Worktree
from git_lot.gates.environments.files import is_directory, names_in
from git_lot.gates.environments.install_commands import InstallCommand
from git_lot.gates.environments.search import Search
from git_lot.repo.files import remove
from git_lot.repo.locks import locked
from git_lot.rules.trees import DIRECTORY, Tree
from git_lot.runners.manifests import join
from git_lot.runners.package_managers import PACKAGE_MANAGERS

# What an installer needs to reach the user's registries, beside its own variables. Gates do not get these.
_NETWORK_VARIABLES = r"(corepack|ssl_cert)_.*|.*_(proxy|ca_bundle|ca_certs)"

# Paths are bytes, since they may not be UTF-8: `built_at`, then each item's kind, path and ignored parts.
_Record = tuple[bytes, list[tuple[Kind, bytes, list[bytes] | None]]]


class Prepared(NamedTuple):
    borrowed: list[Borrowed]
    built_at: Path  # the root that the absolute paths inside it name


def prepare(command: InstallCommand, run: RunContext, search: Search, cache: Path) -> Prepared:
    """What this command installs; it runs only if the cache does not have that yet."""
    directory, checkout = cache / "prepared" / command.key[:32], run.launch.checkout
    with locked(directory.with_suffix(".lock")):
        if kept := _load(directory):
            os.utime(directory)
            return kept
        remove(directory)
        _install(command, run)
        made = list(_untracked(run.tree, checkout))
        in_checkout = Search(
            [Worktree(checkout, lambda: made)], search.base, run.tree, search.gate, search.borrow
        )
        found = [item for item in in_checkout.everything() if not item.is_outside]
        if all(item.kind in (Kind.METADATA, Kind.EXTENSION) for item in found):
            return Prepared(
                [], run.launch.root
            )  # nothing that we could keep, so its output stays for this run
        kept = _store(found, run.launch.root, directory)
        # The rest may have been built from this tree's code, and no later run would have it.
        for path in made:
            remove(checkout / path)
        return kept


def _install(command: InstallCommand, run: RunContext) -> None:
    """Run the command, and undo its changes to other managers' lockfiles, which are not the gate's doing."""
    checkout = run.launch.checkout.resolve()
    paths = [checkout / command.cwd / name for manager in PACKAGE_MANAGERS for name in manager.rewrites]
    before = {path: path.read_bytes() for path in paths if path.is_file()}
    run.install(command.argv, command.cwd, _installer_variables(run.launch.env))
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


def _store(found: list[Borrowed], built_at: Path, directory: Path) -> Prepared:
    """Move these from the checkout into the cache. The record is written last, and marks them as complete."""
    files, rows = directory / "files", []
    for item in found:
        for part in item.parts:
            (files / part.path).parent.mkdir(parents=True, exist_ok=True)
            part.source.rename(files / part.path)
        parts = list(map(os.fsencode, item.ignored_parts)) if item.ignored_parts else None
        rows.append((item.kind, os.fsencode(item.path), parts))
    (directory / "record").write_bytes(msgpack.encode((bytes(built_at), rows)))
    return Prepared([item._replace(root=files) for item in found], built_at)


def _load(directory: Path) -> Prepared | None:
    try:
        built_at, rows = msgpack.decode((directory / "record").read_bytes(), type=_Record)
    except (FileNotFoundError, DecodeError):
        return None
    borrowed = [
        Borrowed(
            kind, os.fsdecode(path), directory / "files", tuple(map(os.fsdecode, parts)) if parts else None
        )
        for kind, path, parts in rows
    ]
    is_complete = all(os.path.lexists(item.source) for item in borrowed)
    return Prepared(borrowed, Path(os.fsdecode(built_at))) if is_complete else None
