"""Runs first in a gate's Pythons, so that they import the checkout: never a worktree or an installed copy.

It also runs while a test's mocks are in place, so it calls only what it took hold of at the start.
"""

import sys
from importlib._bootstrap_external import spec_from_file_location
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder

from git_lot_system import BUILTINS, Any, absolute, exists, system

__builtins__ = BUILTINS
USUAL_ROOTS = ["src", "lib", "python", ""]
find_on_path = PathFinder.find_spec


def join(*paths: str) -> str:
    return absolute("/" + "/".join(paths))


def is_under(path: str, directory: str) -> bool:
    return path == directory or path.startswith(directory + "/")


def read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.read().decode("utf-8", "surrogateescape")
    except OSError:
        return ""


def is_site(entry: object) -> bool:
    return (
        isinstance(entry, str) and entry.endswith(("site-packages", "dist-packages")) and exists(entry + "/")
    )


def installed_from(info: str) -> "tuple[str, bool]":
    """Return the local directory that a distribution was built from, or "", and whether it is editable."""
    text = read(info + "/direct_url.json")
    if '"dir_info"' not in text or '"file://' not in text:
        return "", False
    start, *escapes = text.partition('"file://')[2].partition('"')[0].encode().split(b"%")
    unquoted = b"".join([start, *(bytes([int(part[:2], 16)]) + part[2:] for part in escapes)])
    directory = unquoted.decode("utf-8", "surrogateescape")
    return directory.rstrip("/"), '"editable":true' in text.replace(" ", "")


def installed_files(info: str) -> "list[str]":
    """Return the files of a distribution inside its site directory."""
    files = [line.rsplit(",", 2)[0] for line in read(info + "/RECORD").splitlines()]
    files += [line[3:] for line in read(info + "/installed-files.txt").splitlines()]
    return [path for path in files if not path.startswith(("..", "__editable__"))]


def is_built_by_gate(info: str) -> bool:
    """Return True if the gate installed it from a local build, as tox does with the package that it means to test."""
    is_local = '"file://' in read(info + "/direct_url.json")
    return is_local and system.stat(info).st_ctime_ns > system.stat(__file__).st_mtime_ns


class Guard:
    def __init__(
        self,
        root: str,
        moved: "list[tuple[str, str]]",
        projects: "dict[str, tuple[str, list[str]]]",
        generated: "list[str]",
        pip_prefix: str,
        host_sites: "list[str]",
    ) -> None:
        self.root, self.projects, self.generated = root, projects, generated
        self.pip_prefix, self.host_sites = pip_prefix, host_sites
        # An interpreter that lives in a worktree is not the worktree's code.
        own = [(prefix, prefix) for prefix in {sys.prefix, sys.base_prefix} if prefix not in dict(moved)]
        self.moved = moved + own
        self.sites: set[str] = set()
        self.copies: set[str] = set()  # the source files of installed copies of the project
        self.built_modules: dict[str, str] = {}  # their modules that only a build makes, and where those are
        self.in_progress: set[str] = set()

    def relocated(self, path: str) -> str:
        matches = [move for move in self.moved if is_under(path, move[0])]
        if not matches:
            return path
        old, new = max(matches, key=lambda move: len(move[0]))
        return new + path[len(old) :]

    def read_new_sites(self) -> None:
        """Handle the site directories added since the last call: a .pth file may start us before all are."""
        added = [entry for entry in sys.path if is_site(entry) and entry not in self.sites]
        if not added:
            return
        self.sites.update(added)
        for site in added:
            for name in system.listdir(site):
                if name.endswith((".dist-info", ".egg-info")):
                    self.inspect(site, name)
        sys.path[:] = [self.relocated(entry) if isinstance(entry, str) else entry for entry in sys.path]
        self.redirect_editable_finders()

    def redirect_editable_finders(self) -> None:
        """Relocate the paths that setuptools keeps in a module for each editable install."""
        for name, module in list(sys.modules.items()):
            if name.startswith("__editable__") and hasattr(module, "MAPPING"):
                module.MAPPING.update({key: self.relocated(path) for key, path in module.MAPPING.items()})
                for paths in getattr(module, "NAMESPACES", {}).values():
                    paths[:] = map(self.relocated, paths)

    def inspect(self, site: str, name: str) -> None:
        """Make the checkout take the place of this distribution, if it is one of the tree's projects."""
        info = f"{site}/{name}"
        origin, editable = installed_from(info)
        project = self.projects.get(name.partition("-")[0].replace(".", "_").lower())
        if project:
            directory, roots = join(self.root, project[0]), project[1]
        elif origin and is_under(self.relocated(origin), self.root):
            directory, roots = self.relocated(origin), []
        else:
            return
        if editable:
            if not is_under(self.relocated(origin), self.root):
                self.moved.append((origin, directory))  # installed from another clone of the project
        elif not is_built_by_gate(info):
            self.override_copy(site, info, [join(directory, root) for root in roots + USUAL_ROOTS])

    def override_copy(self, site: str, info: str, roots: "list[str]") -> None:
        """Put the checkout's sources ahead of an installed copy, and note the copy's files to refuse them."""
        sources = []
        for path in installed_files(info):
            folder, _, base = path.rpartition("/")
            if base in self.generated or base.endswith(tuple(EXTENSION_SUFFIXES)):
                module = join(folder, base.partition(".")[0])[1:].replace("/", ".")
                self.built_modules[module] = join(site, folder)
            elif base.endswith(".py"):
                sources.append(path)
        self.copies.update(join(site, path) for path in sources)
        for top in sorted({path.partition("/")[0] for path in sources}):
            root = next((root for root in roots if exists(join(root, top))), None)
            if root and root not in sys.path[: sys.path.index(site)]:
                sys.path.insert(sys.path.index(site), root)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> "ModuleSpec | None":
        if name in self.in_progress:  # another finder that asks all the others
            return None
        if name == "pip._internal":
            self.divert_pip()
        self.in_progress.add(name)
        try:
            if path is None:
                self.read_new_sites()
            return self.checked_spec(name, path, target)
        finally:
            self.in_progress.discard(name)

    def checked_spec(self, name: str, path: Any, target: Any) -> "ModuleSpec | None":
        """Return what the other finders find, but refuse a module of the workspace or of an installed copy."""
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                break
        else:
            return find_on_path(name, [self.built_modules[name]]) if name in self.built_modules else None
        origin = spec.origin if spec.has_location else None
        if origin in self.copies:
            message = (
                f"No module named {name!r} in the checkout; git lot will not load the installed {origin}"
            )
            raise ModuleNotFoundError(message, name=name)
        if origin is None or self.relocated(origin) == origin:
            return spec
        # Any other finder is an editable install's own.
        if finder is not PathFinder and exists(self.relocated(origin)):
            return spec_from_file_location(name, self.relocated(origin))
        message = f"No module named {name!r} in the checkout; git lot will not load the workspace's {origin}"
        raise ModuleNotFoundError(message, name=name)

    def is_host(self) -> bool:
        """Return True in one of the user's own Pythons, and False in a borrowed copy or one that the gate made."""
        return sys.prefix == sys.base_prefix or any(is_under(site, sys.prefix) for site in self.host_sites)

    def divert_pip(self) -> None:
        """Make pip take a scratch folder for its virtualenv. It installs there, and removes nothing outside."""
        if self.is_host() and sys.prefix != self.pip_prefix:
            sys.prefix = sys.exec_prefix = self.pip_prefix
            if sys.modules.pop("sysconfig", None):
                __import__("sysconfig")

    def add_pip_site(self) -> None:
        """Put what a diverted pip has installed ahead of the other packages."""
        version = "python{}.{}".format(*sys.version_info)
        installed = join(self.pip_prefix, "lib", version, "site-packages")
        if exists(installed) and self.is_host():
            import site

            before = list(sys.path)
            site.addsitedir(installed)
            added = sys.path[len(before) :]
            first = next((n for n, entry in enumerate(before) if is_site(entry)), len(before))
            sys.path[:] = before[:first] + added + before[first:]


def install(settings: "dict[str, Any]") -> None:
    if any(isinstance(finder, Guard) for finder in sys.meta_path):  # Python may read a .pth file twice.
        return
    guard = Guard(**settings)
    guard.add_pip_site()
    guard.read_new_sites()
    sys.meta_path.insert(0, guard)
