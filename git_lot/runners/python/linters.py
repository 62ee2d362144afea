"""Asks a linter that is written in Python which plugins it loaded from the tree."""

import re
import sys
from collections.abc import Sequence

from git_lot.runners.launch import Launch
from git_lot.runners.linters.known import BY_PROGRAM
from git_lot.runners.linters.loads import (
    PYTHON_MANIFESTS,
    SOURCE_DIRECTORY,
    TOOL_DIRECTORY,
    has_file,
    project_of,
    text_of,
)
from git_lot.runners.manifests import join
from git_lot.runners.python.hooks import add_path_shim, install_at_startup, instrument_python
from git_lot.runners.python.notes import read_notes
from git_lot.runners.runner import Call

NAMED_FOR_CHECKS = r"(?i)lint|mypy|flake8|plugin|check|rule"
DEPENDENCIES_OF_TOOLS = ("pyflakes", "pycodestyle", "mccabe", "astroid")


def _is_python_plugin(launch: Launch, path: str, is_loaded_by_tool: bool) -> bool:
    """Return True if a module that a linter loaded is a part of its set-up, and not the project's code."""
    home, relative = project_of(launch, path, *PYTHON_MANIFESTS)
    top = re.split(r"[/.]", relative)[0]
    declarations = "\n".join(text_of(launch, join(home, name)) for name in PYTHON_MANIFESTS)
    names = re.findall(r"""\bname\s*=\s*["']?([\w.-]+)""", declarations)
    if top.lower() in [re.sub(r"[-.]", "_", name.lower()) for name in names]:
        return False
    if re.match(SOURCE_DIRECTORY, relative):
        return False
    if re.match(TOOL_DIRECTORY, relative) or re.search(NAMED_FOR_CHECKS, top):
        return True
    if not is_loaded_by_tool:
        return False
    stands_in = top in sys.stdlib_module_names or top in BY_PROGRAM or top in DEPENDENCIES_OF_TOOLS
    is_in_package = has_file(launch, join(home, f"{top}/__init__.py"))
    return stands_in or not is_in_package or bool(re.search(NAMED_FOR_CHECKS, relative))


def instrument(launch: Launch, calls: Sequence[Call]) -> None:
    instrument_python(launch, calls)
    install_at_startup(launch, "git_lot_linters")
    # A recipe often sets PYTHONPATH for a plugin, which drops our module.
    for program in {call.program for call in calls if "PYTHONPATH" in "".join(call.via)}:
        add_path_shim(launch, program)


def loaded_config(launch: Launch, calls: Sequence[Call]) -> set[str]:
    """Return the tree's modules that a linter loaded as plugins, or in place of its own."""
    notes = read_notes(launch)["linter"]
    return {file for file, _, user in notes if _is_python_plugin(launch, file, user == "tool")}
