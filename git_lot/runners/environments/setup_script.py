"""Changes to the borrowed environments for one run: caches out, our start-up file and the checkout's code in.

They are a script because an overlay can be changed only from inside the sandbox, and mounts over its parts
would break `npm ci`.
"""

import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from git_lot.repo.changed_files import system_path
from git_lot.runners.environments.borrowed import Borrowed, Kind
from git_lot.runners.environments.files import names_in, run_system_tool
from git_lot.runners.environments.import_guard import STARTUP_SOURCE
from git_lot.runners.environments.node_copies import PackageCopy
from git_lot.runners.environments.pythons import site_directories
from git_lot.runners.environments.scanning import STARTUP_FILE, TOOL_CACHES
from git_lot.runners.launch import Launch

Commands = Iterator[tuple[str | Path, ...]]


def set_up(
    launch: Launch, copies: list[PackageCopy], seen_at: Mapping[Borrowed, Path], sandboxed: bool
) -> tuple[str, ...]:
    """Run the script, or with a sandbox return the words that run it before the gate's command."""
    commands = [
        *_remove_caches(seen_at),
        *_add_startup_files(launch.scratch / STARTUP_SOURCE, seen_at),
        *_replace_package_copies(launch, copies),
    ]
    if not commands:
        return ()
    steps = "\n".join(shlex.join(map(str, command)) for command in commands)
    script = launch.scratch / "set-up.sh"
    # `set -e` has no effect in a subshell that is itself the left side of `&&`.
    text = f'(\nset -e\nPATH={shlex.quote(system_path())}\n{steps}\n)\n[ $? = 0 ] && exec "$@"\n'
    script.write_bytes(os.fsencode(text))
    if sandboxed:
        return "/bin/sh", str(script)
    run_system_tool("/bin/sh", script)
    return ()


def _remove_caches(seen_at: Mapping[Borrowed, Path]) -> Commands:
    for item, at in seen_at.items():
        if not item.ignored_parts and item.bin_directory:
            yield "rm", "-rf", *(at / name for name in TOOL_CACHES[item.kind])


def _add_startup_files(startup: Path, seen_at: Mapping[Borrowed, Path]) -> Commands:
    if not startup.exists():
        return
    for item, at in seen_at.items():
        source = item.source.resolve()
        for packages in site_directories(source) if item.kind is Kind.PYTHON else ():
            # Through a link we would write in the user's own.
            if packages == packages.resolve() and os.access(packages, os.W_OK):
                yield "cp", startup, at / packages.relative_to(source) / STARTUP_FILE


def _replace_package_copies(launch: Launch, copies: list[PackageCopy]) -> Commands:
    def contents(directory: Path) -> list[str]:
        return [name for name in names_in(directory) if name not in ("node_modules", ".git")]

    root = launch.root
    for worktree, copy, original in copies:
        yield "rm", "-rf", *(root / copy / name for name in contents(worktree / copy))
        if names := contents(launch.checkout / original):
            yield "cp", "-PRp", *(root / original / name for name in names), root / copy
