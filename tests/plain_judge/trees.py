"""Turns a shop into the files of a project."""

from plain_judge import go_files, jest_files, python_files

WRITERS = {"pytest": python_files, "unittest": python_files, "jest": jest_files, "go": go_files}
COMMANDS = {
    "pytest": "python3 -m pytest",
    "unittest": "python3 -m unittest discover",
    "jest": "jest --runInBand",
    "go": "go test ./...",
}


def tree_of(shop):
    """Return each path of the project with its text. Only a project that is split has a contract."""
    runner = shop.setting.runner
    tree = {".gitignore": "__pycache__/\n.pytest_cache/\nnode_modules/\n"}
    tree |= shop.texts | WRITERS[runner].files(shop)
    for function in shop.functions.values():
        if function.reads_data:
            tree[f"data/{function.name}.txt"] = f"{function.value}\n"
    if shop.setting.is_split:
        tree[".lot/contract.toml"] = f'[gates.test]\nrun = "{COMMANDS[runner]}"\nsplit = true\n'
    return tree
