"""Gets the modules of `injected/` into a gate's Pythons."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec import to_builtins

from git_lot.rules.reports import Selection
from git_lot.runners.launch import Launch
from git_lot.runners.runner import Call

INJECTED = Path(__file__).with_name("injected")


def hooks_folder(launch: Launch) -> Path:
    """Return the folder from which the gate's Pythons import our modules, making it on the first call.

    `$GIT_LOT_PYTHON` names it, so that a `.pth` file can restore it when a recipe resets PYTHONPATH.
    """
    folder = launch.scratch / "python"
    if not folder.exists():
        folder.mkdir()
        # Copies, since the sandbox hides our own files if we are installed inside the workspace.
        for source in INJECTED.glob("git_lot_*.py"):
            (folder / source.name).write_bytes(source.read_bytes())
        (folder / "git_lot_sitecustomize.py").rename(folder / "sitecustomize.py")
        (folder / "git_lot_startup.py").touch()
        (folder / "roots").write_bytes(os.fsencode("\0".join(launch.roots)))
        launch.prepend("PYTHONPATH", folder)
        launch.env["GIT_LOT_PYTHON"] = str(folder)
    return folder


def install_at_startup(launch: Launch, module: str, *arguments: object) -> None:
    """Make each of the gate's Pythons call the module's `install` as it starts, after the earlier ones."""
    startup = hooks_folder(launch) / "git_lot_startup.py"
    lines, line = startup.read_text(), f"import {module}; {module}.install(*{arguments!a})\n"
    if line not in lines:
        startup.write_text(lines + line)


def install_audit_hook(launch: Launch) -> None:
    launch.results.mkdir(exist_ok=True)
    install_at_startup(launch, "git_lot_audit", launch.env.get("TMPDIR", "/tmp"))


def add_path_shim(launch: Launch, program: str) -> None:
    """Put our folder back on PYTHONPATH whenever this program starts."""
    launch.add_shim(program, (INJECTED / "python.sh").read_text())


def _names_by_file(only: Sequence[Selection]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for selection in only:
        names.setdefault(selection.file, []).extend(selection.names)
    return names | {selection.file: [] for selection in only if not selection.names}


def instrument_python(launch: Launch, calls: Sequence[Call]) -> None:
    """Install the hooks that runners and linters have in common."""
    folder = hooks_folder(launch)
    if (folder / "task.json").exists():
        return
    install_at_startup(launch, "git_lot_modules")
    install_at_startup(launch, "git_lot_calls")
    install_audit_hook(launch)
    if launch.task.is_for_advice:
        (folder / "profile").touch()
    wrappers = [wrapper for call in calls for wrapper in call.via]
    task = launch.task_for_hooks() | {"only": _names_by_file(launch.task.only), "is_whole_gate": not wrappers}
    (folder / "task.json").write_text(json.dumps(to_builtins(task)))
    if wrappers:
        install_at_startup(launch, "git_lot_nesting", "git_lot_children")
        # For a tox that ignores PYTHONPATH itself, as pipx's does.
        for section in ("testenv", "env_run_base", "tool.tox.env_run_base"):
            launch.prepend("TOX_OVERRIDE", f"{section}.pass_env+=PYTHONPATH,PYTEST_PLUGINS", ";")
    if any("PYTHONPATH" in wrapper for wrapper in wrappers):
        for program in ("python", "python3", "pytest", "py.test", "coverage", "uv", "poetry"):
            if shutil.which(program, path=launch.env.get("PATH")):
                add_path_shim(launch, program)
