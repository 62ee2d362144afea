"""What is known of a package manager. An ecosystem's `packages.py` lists its own as `MANAGERS`."""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec import Struct

from git_lot.rules.trees import Tree
from git_lot.runners.manifests import directories_matching, join, nearest, setting, text, upwards, words


class LockedPackage(NamedTuple):
    name: str
    version: str  # empty for a link, or a project that computes its own
    source: str = ""  # tells two packages of one version apart: a commit, an archive, a patch or a group
    place: str = ""  # tells which of several versions is used where: a path or a range
    is_optional: bool = False  # whether an install may leave it out, as for another platform
    alias: str = ""  # the name that imports it


Packages = Iterable[LockedPackage]


def source_key(*values: object) -> str:
    return json.dumps(values, sort_keys=True) if any(values) else ""


class PackageManager(Struct, frozen=True, eq=False):
    name: str
    language: str  # "python", "node", "ruby" or "php"
    read_lockfile: Callable[[str], Packages]
    lockfiles: tuple[str, ...] = ()
    install: str = ""  # the arguments that install exactly what the lockfile says
    # By the option that installs one, the tables of pyproject.toml that name further sets of dependencies.
    optional_sets: Mapping[str, tuple[str, ...]] = {}
    add: str = "add"  # the argument that declares and locks a package
    rewrites: tuple[str, ...] = ()  # other managers' lockfiles that it brings up to date unasked
    settings: tuple[str, ...] = ()  # files that change how it installs, or how it runs a script
    workspace: tuple[str, ...] = ()  # the file, then the keys, where a workspace lists its members
    borrowed: tuple[str, ...] = ()  # what it may install in place of node_modules; the first is always there
    user_variables: tuple[str, ...] = ()  # prefixes of the user's variables that an install gets
    withheld_variables: tuple[str, ...] = ()  # those that would send an install elsewhere, or skip it
    install_variables: Mapping[str, str] = {}  # make it install inside the checkout
    assignments: tuple[str, ...] = ()  # the same, where a gate's own `prepare` must not get them
    run_variables: Mapping[str, str] = {}  # make it use a borrowed environment as it is


def normal_name(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


class Lockfile(NamedTuple):
    manager: PackageManager
    path: str

    @property
    def directory(self) -> str:
        return posixpath.dirname(self.path)

    def command_to_add(self, tree: Tree, file: str, package: str) -> str:
        """Return the command that declares a package for the project that holds this file."""
        manifest = "package.json" if self.manager.language == "node" else "pyproject.toml"
        project = nearest(tree, posixpath.dirname(file), manifest, posixpath.basename(self.path))
        command = shlex.join([self.manager.name, self.manager.add, package])
        return f"cd {shlex.quote(project)} && {command}" if project else command


def lockfiles_in(tree: Tree, directory: str, managers: Sequence[PackageManager]) -> list[Lockfile]:
    names = tree.listing(directory)
    return [
        Lockfile(manager, join(directory, name))
        for manager in managers
        for name in manager.lockfiles
        if name in names
    ]


def _listed(tree: Tree, path: str, *keys: str) -> list[str]:
    """Return the list of strings at these keys of a JSON, TOML or YAML file."""
    if not path.endswith(".yaml"):
        return words(setting(tree, path, *keys))
    block = re.search(rf"(?ms)^{keys[0]}:(.*?)(?=^\w|\Z)", re.sub("#.*", "", text(tree, path)))
    return re.findall(r"""(?:^|[\s\[,])["']?([!\w.*@][^\s"',\]]*)""", block[1]) if block else []


def workspace_globs(tree: Tree, root: str, managers: Sequence[PackageManager]) -> list[str]:
    """Return the globs by which a workspace at `root` names its members. One that starts with `!` excludes."""
    for manager in managers:
        if manager.workspace:
            name, *keys = manager.workspace
            if globs := _listed(tree, join(root, name), *keys):
                return globs
    return []


def member_globs(tree: Tree, manifest: str, *keys: str) -> list[str]:
    """Return the same for a `workspace` table at these keys, as uv and cargo have it."""
    members, excluded = (_listed(tree, manifest, *keys, "workspace", key) for key in ("members", "exclude"))
    return [*members, *(f"!{glob}" for glob in excluded)]


def workspace_directories(tree: Tree, root: str, globs: Sequence[str]) -> list[str]:
    """Return the directories that these globs name and do not exclude, apart from the root."""
    excluded = [join(root, glob[1:]).removesuffix("/**") for glob in globs if glob.startswith("!")]

    def is_excluded(directory: str) -> bool:
        return any(fnmatchcase(above, glob) for glob in excluded for above in upwards(directory))

    included = [glob for glob in globs if not glob.startswith("!")]
    named = [at for glob in included for at in directories_matching(tree, root, glob)]
    return [at for at in dict.fromkeys(named) if at != root and not is_excluded(at)]
