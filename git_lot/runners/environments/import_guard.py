"""Setting up the start-up module that keeps a gate's Pythons on the checkout's code."""

import os
import shutil
from pathlib import Path

from git_lot.runners.environments.python_projects import PythonProject
from git_lot.runners.environments.relocation import PathMap
from git_lot.runners.launch import Launch
from git_lot.runners.python.hooks import add_module

STARTUP_SOURCE = "startup.pth"
_GUARD = Path(__file__).with_name("injected") / "git_lot_guard.py"


def add_import_guard(
    launch: Launch, path_map: PathMap, projects: list[PythonProject], host_sites: list[Path]
) -> None:
    settings = {
        "root": str(launch.root),
        "moved": list(path_map.directories.items()),
        "projects": {p.name: (p.directory, p.source_roots) for p in projects if p.name},
        "generated": [os.path.basename(path) for project in projects for path in project.version_files],
        "pip_prefix": str(launch.scratch / "prefix"),
        "host_sites": [str(site) for site in host_sites],
    }
    module = launch.scratch / "guard" / _GUARD.name
    module.parent.mkdir()
    module.write_text(f"{_GUARD.read_text()}\n\ninstall(**{settings!a})\n")
    add_module(launch, module, at_startup=True)
    shutil.copy(launch.scratch / "python/git_lot_system.py", module.parent)
    launch.prepend("PATH", launch.scratch / "prefix/bin")
    # With the variable gone, as under `env -i`, the guard must still load, but not the runner's hooks: a test
    # may have started this Python. So it comes from a directory that holds none of them.
    (launch.scratch / STARTUP_SOURCE).write_text(
        "import os, sys; named = os.environ.get('GIT_LOT_PYTHON'); "
        f"sys.path.append(named or {str(module.parent)!a}); "
        f"__import__('git_lot_startup' if named else {_GUARD.stem!r})\n"
    )


def mark_start_of_gate(launch: Launch) -> None:
    """The guard takes anything installed after its own mtime for the gate's own build of the checkout."""
    for directory in (launch.scratch / "guard", Path(launch.env["GIT_LOT_PYTHON"])):
        os.utime(directory / _GUARD.name)
