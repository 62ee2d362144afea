"""cargo's config files, and those that they include."""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from git_lot.rules.patterns import literal
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import Table, content, is_inside, join, parsed, strings_in, upwards
from git_lot.runners.results.recordings import source
from git_lot.runners.runner import Call

CONFIGS = (".cargo/config", ".cargo/config.toml")


def with_included(paths: Iterable[str], read: Callable[[str], bytes]) -> Iterator[tuple[str, Table]]:
    """Yield each of these files and all that it includes, present or not, the one whose settings win first."""
    waiting, seen = list(paths), set()
    while waiting:
        path = waiting.pop(0)
        if path not in seen:
            seen.add(path)
            config = parsed("config.toml", read(path))
            yield path, config
            for name in strings_in(config.get("include")):
                waiting.insert(0, join(posixpath.dirname(path), name))


def protected_configs(tree: Tree, call: Call, package: str) -> tuple[str, ...]:
    """Return patterns for every config file that this call of cargo would read if it were there."""
    paths = [join(at, name) for at in (*upwards(package), *upwards(call.cwd)) for name in CONFIGS]
    paths += [join(call.cwd, value) for value in call.values("--config") if "=" not in value]
    return tuple(literal(path) for path, _ in with_included(paths, partial(content, tree)) if is_inside(path))


def outside_configs(launch: Launch) -> Iterator[tuple[str, Table]]:
    home = Path(launch.env.get("CARGO_HOME") or Path(launch.env.get("HOME", "/"), ".cargo"))
    folders = (*(parent / ".cargo" for parent in launch.root.parents), home)
    paths = [str(folder / name) for folder in folders for name in ("config.toml", "config")]
    return with_included(paths, partial(read_config, launch))


def read_config(launch: Launch, path: str) -> bytes:
    """Return the file that the gate sees at this absolute path; empty if there is none."""
    if Path(path).is_relative_to(launch.root):
        return source(launch, os.path.relpath(path, launch.root))
    return Path(path).read_bytes() if os.path.isfile(path) else b""
