"""cargo's config files, and those that they include."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from git_lot.rules.patterns import literal
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import Table, content, is_inside, join, parsed, strings_in, upwards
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
