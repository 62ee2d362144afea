"""Turns a shop into the files of a project."""

from plain_judge import go_files, jest_files, python_files
from plain_judge.features import WITH_A_QUOTE, Feature
from plain_judge.quotes import quote_file

WRITERS = {"pytest": python_files, "unittest": python_files, "jest": jest_files, "go": go_files}
COMMANDS = {
    "pytest": "python3 -m pytest",
    "unittest": "python3 -m unittest discover",
    "jest": "jest --runInBand",
    "go": "go test ./...",
}
# The rule does not list data/quote.txt.
BUILD_RULES = "built/quote.txt:\n\tmkdir -p built\n\tcat data/quote.txt > built/quote.txt\n"


def tree_of(shop):
    """Return each path of the project with its text."""
    setting = shop.setting
    tree = {".gitignore": "__pycache__/\n.pytest_cache/\nnode_modules/\n.venv/\nbuilt/\n"}
    tree |= WRITERS[setting.runner].files(shop) | gate_files(setting)
    for path, text in shop.texts.items():
        tree[path] = tree.get(path, "") + text  # The README may begin with a test's bounds.
    for function in shop.functions.values():
        if function.reads_data:
            tree[f"data/{function.name}.txt"] = f"{function.value}\n"
    if setting.feature in WITH_A_QUOTE:
        tree |= quote_file(setting) | {"data/quote.txt": f"{shop.quote}\n"}
    return tree


def gate_files(setting):
    """Return the contract and what it calls, or nothing if the gate can be left to be detected."""
    command = COMMANDS[setting.runner]
    files = {}
    options = "split = true\n" if setting.is_split else ""
    if setting.feature is Feature.MAKE_VARIABLE:
        files["Makefile"] = f"RUN = $(if $(DRY),true,{command})\ntest:\n\t$(RUN)\n"
        command = "make test"
    elif setting.feature is Feature.FLOCK:
        files["check.sh"] = f"#!/bin/sh\nflock .gitignore {command}\n"
        command = "./check.sh"
    elif setting.feature is Feature.XARGS:
        program, arguments = command.split(" ", 1)
        files["check.sh"] = f"#!/bin/sh\necho {arguments} | xargs {program}\n"
        command = "./check.sh"
    elif setting.feature is Feature.BUILD:
        files["build.mk"] = BUILD_RULES
        options += 'build = ["make -f build.mk"]\n'
    # The manifest beside a lockfile holds a temporary path, in which detection would find the word "pytest".
    elif not setting.is_split and setting.feature is not Feature.LOCKFILE:
        return {}
    return files | {".lot/contract.toml": f'[gates.test]\nrun = "{command}"\n{options}'}
