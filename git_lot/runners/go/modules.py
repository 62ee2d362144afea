"""Where a project's Go modules lie."""

import re

from git_lot.runners.launch import Launch
from git_lot.runners.manifests import decode, join
from git_lot.runners.results.recordings import source


def used_modules(workspace: str) -> list[str]:
    """Return the directories that the text of a go.work names."""
    uses = re.findall(r"(?m)^use\s*(\([^)]*\)|.*)", re.sub(r"//.*", "", workspace))
    return [join("", path) for use in uses for path in re.findall(r'[^\s()"]+', use)]


def modules_around(directories: list[str], launch: Launch) -> dict[str, str]:
    """Return each module's directory, by its name."""
    used = [
        join(at, path)
        for at in directories
        for path in used_modules(decode(source(launch, join(at, "go.work"))))
    ]
    return {
        found[1]: at
        for at in directories + used
        if (found := re.search(r'(?m)^module\s+"?([^\s"]+)', decode(source(launch, join(at, "go.mod")))))
    }


def in_modules(modules: dict[str, str], path: str) -> str | None:
    """Return a path that begins with a module's name as one from the repository's root, or None."""
    module = max((name for name in modules if f"{path}/".startswith(f"{name}/")), key=len, default=None)
    return None if module is None else join(modules[module], path[len(module) + 1 :])
