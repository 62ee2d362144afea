"""Sets up the start-up module that keeps a gate's Pythons on the checkout's code.

In a Python that is not borrowed, `-I`, `-E` or a reset PYTHONPATH turns it off.
"""

import os
from pathlib import Path

from git_lot.runners.environments.python_projects import PythonProject
from git_lot.runners.environments.relocation import PathMap
from git_lot.runners.launch import Launch
from git_lot.runners.python.hooks import hooks_folder, install_at_startup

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
    folder = hooks_folder(launch)
    (folder / _GUARD.name).write_bytes(_GUARD.read_bytes())
    install_at_startup(launch, _GUARD.stem, settings)
    launch.prepend("PATH", launch.scratch / "prefix/bin")
    # With the variable gone, as under `env -i`, the guard must still load, but not the runner's hooks: a test may
    # have started this Python. The folder comes first for the import, or a file of the tree could stand in.
    (launch.scratch / STARTUP_SOURCE).write_text(
        "import os, sys; named = os.environ.get('GIT_LOT_PYTHON'); "
        f"sys.path.insert(0, named or {str(folder)!a}); "
        f"__import__('git_lot_startup') if named else __import__({_GUARD.stem!r}).install({settings!a}); "
        "sys.path.pop(0); named and sys.path.append(named)\n"
    )


def mark_start_of_gate(launch: Launch) -> None:
    """Touch the guard's file. It takes anything installed later for the gate's own build of the checkout."""
    os.utime(hooks_folder(launch) / _GUARD.name)
