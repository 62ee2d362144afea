"""Getting the modules of `injected/` into a gate's Pythons."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import to_builtins

from git_lot.rules.reports import Selection
from git_lot.runners.launch import Launch
from git_lot.runners.runner import Call

INJECTED = Path(__file__).with_name("injected")


def add_module(launch: Launch, source: Path, *, at_startup: bool = False, name: str = "") -> None:
    """Make a module importable in the gate's Pythons, and have each import it first if `at_startup`.

    `$GIT_LOT_PYTHON` names the directory, so that a `.pth` file can restore it when a recipe resets
    PYTHONPATH: it need only add that to `sys.path` and import `git_lot_startup`.
    """
    directory, name = launch.scratch / "python", name or source.stem
    if not directory.exists():
        directory.mkdir()
        (directory / "git_lot_startup.py").touch()
        launch.prepend("PYTHONPATH", directory)
        launch.env["GIT_LOT_PYTHON"] = str(directory)
        # Copies, since the sandbox hides our own files if we are installed inside the workspace.
        (directory / "sitecustomize.py").write_bytes((INJECTED / "git_lot_sitecustomize.py").read_bytes())
        (directory / "git_lot_system.py").write_bytes((INJECTED / "git_lot_system.py").read_bytes())
    (directory / f"{name}.py").write_bytes(source.read_bytes())
    if at_startup:
        with (directory / "git_lot_startup.py").open("a") as startup:
            startup.write(f"import {name}\n")


def _names_by_file(only: Sequence[Selection]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for selection in only:
        names.setdefault(selection.file, []).extend(selection.names)
    return names | {selection.file: [] for selection in only if not selection.names}


def instrument_python(launch: Launch, calls: Sequence[Call]) -> None:
    directory = launch.scratch / "python"
    if (directory / "roots").exists():
        return
    add_module(launch, INJECTED / "git_lot_modules.py", at_startup=True)
    add_module(launch, INJECTED / "git_lot_calls.py", at_startup=True)
    add_module(launch, INJECTED / "git_lot_journal.py")
    add_module(launch, INJECTED / "git_lot_selection.py")
    add_module(launch, INJECTED / "git_lot_failures.py")
    add_module(launch, INJECTED / "git_lot_reach.py")
    (directory / "roots").write_bytes(os.fsencode("\0".join(launch.roots)))
    if launch.task.is_for_advice:
        (directory / "profile").touch()
    wrappers = [wrapper for call in calls for wrapper in call.via]
    task = launch.task_for_hooks() | {"only": _names_by_file(launch.task.only), "is_whole_gate": not wrappers}
    (directory / "task.json").write_text(json.dumps(to_builtins(task)))
    if wrappers:
        add_module(launch, INJECTED / "git_lot_children.py", at_startup=True)
        # For a tox that ignores PYTHONPATH itself, as pipx's does.
        for section in ("testenv", "env_run_base", "tool.tox.env_run_base"):
            launch.prepend("TOX_OVERRIDE", f"{section}.pass_env+=PYTHONPATH,PYTEST_PLUGINS", ";")
    if any("PYTHONPATH" in wrapper for wrapper in wrappers):
        import shutil

        for program in ("python", "python3", "pytest", "py.test", "coverage", "uv", "poetry"):
            if shutil.which(program, path=launch.env.get("PATH")):
                launch.add_shim(program, (INJECTED / "python.sh").read_text())
