"""What is known of each package manager, and which of them a project uses."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from msgspec import Struct

from git_lot.rules.trees import Tree
from git_lot.runners.manifests import (
    directories_matching,
    is_file,
    join,
    nearest,
    setting,
    text,
    upwards,
    words,
)

Language = Literal["python", "node", "ruby", "php"]


class PackageManager(Struct, frozen=True, eq=False):
    name: str
    language: Language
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


UV = PackageManager(
    "uv",
    "python",
    lockfiles=("uv.lock",),
    install="sync --frozen --all-packages",
    optional_sets={"--extra": ("project.optional-dependencies",), "--group": ("dependency-groups",)},
    settings=("uv.toml",),
    workspace=("pyproject.toml", "tool", "uv", "workspace", "members"),
    user_variables=("uv_",),
    withheld_variables=("UV_PROJECT", "UV_PROJECT_ENVIRONMENT", "UV_NO_SYNC", "UV_SYSTEM_PYTHON"),
    install_variables={"UV_COMPILE_BYTECODE": "1"},  # bytecode written during a run is lost with the overlay
    run_variables={"UV_NO_SYNC": "1"},
)
POETRY = PackageManager(
    "poetry",
    "python",
    lockfiles=("poetry.lock",),
    install="install --no-interaction",
    optional_sets={
        "--extras": ("project.optional-dependencies", "tool.poetry.extras"),
        "--with": ("tool.poetry.group",),
    },
    user_variables=("poetry_",),
    install_variables={
        "POETRY_VIRTUALENVS_CREATE": "true",
        "POETRY_VIRTUALENVS_IN_PROJECT": "true",
        "POETRY_VIRTUALENVS_PATH": ".venv",  # or it would take the user's, which it keeps for the same path
    },
)
PDM = PackageManager(
    "pdm",
    "python",
    lockfiles=("pdm.lock",),
    install="sync",  # with every group and extra that the lockfile has
    user_variables=("pdm_",),
    install_variables={"PDM_IGNORE_ACTIVE_VENV": "1"},
)
PIPENV = PackageManager(
    "pipenv",
    "python",
    lockfiles=("Pipfile.lock",),
    install="sync --dev",
    add="install",
    install_variables={"PIPENV_VENV_IN_PROJECT": "1", "PIPENV_IGNORE_VIRTUALENVS": "1"},
)
PIP = PackageManager(
    "pip",
    "python",
    user_variables=("pip_",),
    withheld_variables=("PIP_TARGET", "PIP_PREFIX", "PIP_USER"),
)
PNPM = PackageManager(
    "pnpm",
    "node",
    lockfiles=("pnpm-lock.yaml",),
    install="install --frozen-lockfile",
    settings=(".npmrc", "pnpm-workspace.yaml", ".pnpmfile.cjs"),
    workspace=("pnpm-workspace.yaml", "packages"),
    user_variables=("pnpm_",),
    run_variables={
        "npm_config_verify_deps_before_run": "false",
        "npm_config_confirm_modules_purge": "false",
        "npm_config_package_import_method": "clone-or-copy",
        "pnpm_config_verify_deps_before_run": "false",
        "pnpm_config_confirm_modules_purge": "false",
        "pnpm_config_package_import_method": "clone-or-copy",
    },
)
NPM = PackageManager(
    "npm",
    "node",
    lockfiles=("npm-shrinkwrap.json", "package-lock.json"),
    install="ci",
    add="install",
    rewrites=("yarn.lock",),
    settings=(".npmrc",),
    workspace=("package.json", "workspaces"),
    user_variables=("npm_",),
    withheld_variables=("npm_config_local_prefix", "npm_config_global"),
)
YARN = PackageManager(
    "yarn",
    "node",
    lockfiles=("yarn.lock",),
    install="install --frozen-lockfile",
    settings=(".npmrc", ".yarnrc", ".yarnrc.yml"),
    workspace=("package.json", "workspaces", "packages"),
    borrowed=(".pnp.cjs", ".pnp.loader.mjs", ".yarn/cache", ".yarn/unplugged", ".yarn/install-state.gz"),
    user_variables=("yarn_",),
)
BUN = PackageManager(
    "bun",
    "node",
    lockfiles=("bun.lock",),
    install="install --frozen-lockfile",
)
BUNDLER = PackageManager(
    "bundle",
    "ruby",
    lockfiles=("Gemfile.lock", "gems.locked"),
    install="install",
    user_variables=("bundle_",),
    assignments=("BUNDLE_PATH=vendor/bundle", "BUNDLE_FROZEN=true"),
)
COMPOSER = PackageManager(
    "composer",
    "php",
    lockfiles=("composer.lock",),
    install="install --no-interaction",
    user_variables=("composer_",),
)
# Where nothing else decides between two lockfiles, the earlier manager is used.
PACKAGE_MANAGERS = (UV, POETRY, PDM, PIPENV, PIP, PNPM, NPM, YARN, BUN, BUNDLER, COMPOSER)
# What other tools install inside a project, by the file that shows them to be in use.
VENDORED = {
    "Gemfile": ("/vendor/bundle/", "/.bundle/"),
    "gems.rb": ("/vendor/bundle/", "/.bundle/"),
    "composer.json": ("/vendor/",),
    "mvnw": ("/.mvn/wrapper/maven-wrapper.jar",),
    "gradlew": ("/gradle/wrapper/gradle-wrapper.jar",),
}


class Lockfile(NamedTuple):
    manager: PackageManager
    path: str

    @property
    def directory(self) -> str:
        return posixpath.dirname(self.path)

    def command_to_add(self, tree: Tree, file: str, package: str) -> str:
        """The command that declares a package for the project that holds this file."""
        manifest = "package.json" if self.manager.language == "node" else "pyproject.toml"
        project = nearest(tree, posixpath.dirname(file), manifest, posixpath.basename(self.path))
        command = shlex.join([self.manager.name, self.manager.add, package])
        return f"cd {shlex.quote(project)} && {command}" if project else command


def managers_for(language: str) -> list[PackageManager]:
    return [manager for manager in PACKAGE_MANAGERS if manager.language == language]


def _declared_manager(tree: Tree, directory: str) -> PackageManager | None:
    """The one that the `packageManager` field of this directory's package.json names."""
    name = str(setting(tree, join(directory, "package.json"), "packageManager")).partition("@")[0]
    return next((manager for manager in managers_for("node") if manager.name == name), None)


def _lockfiles_in(tree: Tree, directory: str, language: str) -> list[Lockfile]:
    names = tree.listing(directory)
    return [
        Lockfile(manager, join(directory, name))
        for manager in managers_for(language)
        for name in manager.lockfiles
        if name in names
    ]


def node_manager(tree: Tree, package: str) -> PackageManager:
    """The manager that a package's scripts are meant to be run with."""
    for directory in upwards(package):
        if declared := _declared_manager(tree, directory):
            return declared
        if PNPM.workspace[0] in tree.listing(directory):
            return PNPM
        if lockfiles := _lockfiles_in(tree, directory, "node"):
            return lockfiles[0].manager
    return NPM


def nearest_lockfile(tree: Tree, directory: str, language: str, command: Sequence[str]) -> Lockfile | None:
    """Of several side by side: that of the manager which the command names, else the project's own."""
    lockfiles = next(filter(None, (_lockfiles_in(tree, at, language) for at in upwards(directory))), [])
    if len(lockfiles) > 1:
        for name in (*map(posixpath.basename, command), node_manager(tree, directory).name):
            for lockfile in lockfiles:
                if lockfile.manager.name == name:
                    return lockfile
    return next(iter(lockfiles), None)


def _listed(tree: Tree, path: str, *keys: str) -> list[str]:
    """The list of strings at these keys of a JSON, TOML or YAML file."""
    if not path.endswith(".yaml"):
        return words(setting(tree, path, *keys))
    block = re.search(rf"(?ms)^{keys[0]}:(.*?)(?=^\w|\Z)", re.sub("#.*", "", text(tree, path)))
    return re.findall(r"""(?:^|[\s\[,])["']?([!\w.*@][^\s"',\]]*)""", block[1]) if block else []


def workspace_globs(tree: Tree, root: str, language: Language) -> list[str]:
    """How a workspace at `root` names its members. A glob that starts with `!` excludes."""
    for manager in managers_for(language):
        if manager.workspace:
            name, *keys = manager.workspace
            if globs := _listed(tree, join(root, name), *keys):
                return globs
    return []


def workspace_directories(tree: Tree, root: str, globs: Sequence[str]) -> list[str]:
    """The directories that these globs name and do not exclude, apart from the root."""
    excluded = [join(root, glob[1:]).removesuffix("/**") for glob in globs if glob.startswith("!")]

    def is_excluded(directory: str) -> bool:
        return any(fnmatchcase(above, glob) for glob in excluded for above in upwards(directory))

    named = [
        at for glob in globs if not glob.startswith("!") for at in directories_matching(tree, root, glob)
    ]
    return [at for at in dict.fromkeys(named) if at != root and not is_excluded(at)]


def node_workspace_members(tree: Tree, root: str) -> list[str]:
    directories = workspace_directories(tree, root, workspace_globs(tree, root, "node"))
    return [at for at in directories if is_file(tree, join(at, "package.json"))]
