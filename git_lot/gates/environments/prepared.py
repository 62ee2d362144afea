"""Running a recipe in the checkout, and keeping what it built as a lender for later runs."""

import os
import posixpath
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import DecodeError, msgpack

from git_lot.gates.environments.files import is_directory, names_in
from git_lot.gates.environments.inventory import Inventory
from git_lot.gates.environments.recipes import Recipe
from git_lot.gates.environments.terms import Borrowed, Kind, Lender, Site
from git_lot.repo.files import remove
from git_lot.repo.locks import locked
from git_lot.rules.contract import Gate
from git_lot.rules.trees import DIRECTORY, Tree
from git_lot.runners.launch import Launch
from git_lot.runners.package_managers import PACKAGE_MANAGERS

# What an installer needs to reach the user's registries, beside its own variables. Gates do not get these.
_NETWORK_VARIABLES = r"(corepack|ssl_cert)_.*|.*_(proxy|ca_bundle|ca_certs)"
_UNUSED_SECONDS = 14 * 24 * 3600


class Prepared(NamedTuple):
    borrowed: list[Borrowed]
    built_at: Path  # the root that its absolute paths name


_Record = tuple[bytes, list[tuple[Kind, bytes, list[bytes] | None]]]


def prepared(
    recipe: Recipe, site: Site, launch: Launch, base: Tree, borrow: tuple[str, ...], cache: Path
) -> Prepared:
    shelf = cache / "prepared" / recipe.key[:32]
    record, files = shelf / "record", shelf / "files"
    with locked(shelf.with_suffix(".lock")):
        if kept := _kept(record, files):
            os.utime(shelf)
            return kept
        remove(shelf)
        _forget_unused(shelf.parent)
        _install(recipe, site, launch)
        made = list(_untracked(site, ""))
        found = _borrowable(site, made, base, launch.gate, borrow)
        if all(item.kind in (Kind.METADATA, Kind.EXTENSION) for item in found):
            return Prepared([], site.root)  # nothing that we could keep, so its output stays for this run
        for piece in (piece for item in found for piece in item.pieces):
            (files / piece.path).parent.mkdir(parents=True, exist_ok=True)
            piece.source.rename(files / piece.path)
        # The rest may have been built from this tree's code, and no later run would have it.
        for path in made:
            remove(site.checkout / path)
        rows = [(i.kind, os.fsencode(i.path), i.parts and list(map(os.fsencode, i.parts))) for i in found]
        record.write_bytes(msgpack.encode((bytes(site.root), rows)))
        return Prepared([item._replace(lender=files) for item in found], site.root)


def _install(recipe: Recipe, site: Site, launch: Launch) -> None:
    """Run the command, and undo its changes to other managers' lockfiles, which are not the gate's doing."""
    paths = [site.checkout / recipe.cwd / name for manager in PACKAGE_MANAGERS for name in manager.rewrites]
    before = {path: path.read_bytes() for path in paths if path.is_file()}
    site.prepare(recipe.argv, recipe.cwd, _installer_environment(launch), ())
    for path, content in before.items():
        if path.resolve().is_relative_to(site.checkout.resolve()):
            path.write_bytes(content)


def _kept(record: Path, files: Path) -> Prepared | None:
    try:
        built_at, rows = msgpack.decode(record.read_bytes(), type=_Record)
    except (FileNotFoundError, DecodeError):
        return None
    borrowed = [
        Borrowed(kind, os.fsdecode(path), files, tuple(map(os.fsdecode, parts)) if parts else None)
        for kind, path, parts in rows
    ]
    is_whole = all(os.path.lexists(item.source) for item in borrowed)
    return Prepared(borrowed, Path(os.fsdecode(built_at))) if is_whole else None


def _installer_environment(launch: Launch) -> dict[str, str]:
    prefixes = tuple(prefix for manager in PACKAGE_MANAGERS for prefix in manager.user_variables)
    env = {
        name: value
        for name, value in os.environ.items()
        if name.lower().startswith(prefixes) or re.fullmatch(_NETWORK_VARIABLES, name.lower())
    }
    env |= launch.env
    withheld = {"VIRTUAL_ENV", "CONDA_PREFIX"}
    for manager in PACKAGE_MANAGERS:
        env |= manager.install_variables
        withheld.update(manager.withheld_variables)
    return {name: value for name, value in env.items() if name not in withheld}


def _untracked(site: Site, directory: str) -> Iterator[str]:
    tracked = site.tree.listing(directory)
    for name in names_in(site.checkout / directory):
        path = posixpath.join(directory, name)
        if name not in tracked and path != ".git":
            yield path
        elif name in tracked and tracked[name].mode == DIRECTORY and is_directory(site.checkout / path):
            yield from _untracked(site, path)


def _borrowable(
    site: Site, made: list[str], base: Tree, gate: Gate, borrow: tuple[str, ...]
) -> list[Borrowed]:
    found = Inventory([Lender(site.checkout, lambda: made)], base, site.tree, gate).everything(borrow)
    return [item for item in found if not item.is_outside]


def _forget_unused(store: Path) -> None:
    for shelf in (store / name for name in names_in(store) if not name.endswith(".lock")):
        try:
            if time.time() - shelf.stat().st_mtime > _UNUSED_SECONDS:
                remove(shelf / "record")
                remove(shelf)
        except FileNotFoundError:
            continue  # another process was quicker
