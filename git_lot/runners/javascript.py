"""What the JavaScript runners share: where tests lie, the preload, and how to repeat a test."""

import json
import os
import posixpath
import re
import shlex
from collections.abc import Sequence

from msgspec import to_builtins

from git_lot.rules.patterns import below
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case
from git_lot.rules.trees import Tree
from git_lot.runners.javascript_source import titles_to_run
from git_lot.runners.launch import INJECTED, Launch
from git_lot.runners.protecting import around, files_among, is_named_for_tests, manifest_keys
from git_lot.runners.recordings import source
from git_lot.runners.runner import Call

EXTENSIONS = ("[jt]s", "[jt]sx", "[cm][jt]s")
FIXTURES = (
    "/test/",
    "/spec/",
    "tests/",
    "__tests__/",
    "__fixtures__/",
    "__snapshots__/",
    "*.snap",
    "*.snapshot",
)
# Jest's key or Vitest's, with its object.
THRESHOLD = r"""\b(?:coverageThreshold|thresholds)["']?\s*:\s*\{(?:[^{}]|\{[^{}]*\})*+\}"""
# A node under the permission model may be forbidden to read a preload, and then crashes.
PERMISSION_FLAG = r"--(experimental-)?permission([^-a-z]|$)"
MAY_START_NODE = (
    *(f"*.{ending}" for ending in EXTENSIONS),
    "*.py",
    "*sh",
    "*.bats",
    "*.toml",
    "*package.json",
    "*akefile",
)
SHARED_SCRIPTS = ("preload", "task", "report", "failures", "imports", "modules", "touches")


def scripts(*stems: str) -> tuple[str, ...]:
    return tuple(f"{stem}.{extension}" for stem in stems for extension in EXTENSIONS)


def _default_or_named_tests(tree: Tree, call: Call, defaults: tuple[str, ...]) -> tuple[str, ...]:
    preloaded = call.values("--require", "-r", "--import", "--loader", "--file", "--config", "-c")
    named = [
        word for word in call.args if word[:1] != "-" and word not in preloaded and is_named_for_tests(word)
    ]
    globs = [
        f"/{word.removeprefix('./')}" for word in named if "*" in word and not re.search(r"\\|\.\.|\[", word)
    ]
    usual = scripts("*.test", "*.spec", "**/__tests__/**/*")
    return (*below(call.cwd, (*usual, *(globs if named else defaults))), *files_among(tree, call.cwd, named))


def protection(
    tree: Tree, call: Call, configs: tuple[str, ...] = (), key: str = "", tests: tuple[str, ...] = ()
) -> Protection:
    """`configs` start the names of the runner's config files, and `key` is its entry in package.json.

    `tests` are further patterns that it collects when the command names no tests.
    """
    given = call.values("--config", "-c")
    # A footprint lists whole files, and most of a package.json is the project's own.
    settings = manifest_keys("package.json", around(call.cwd, ("package.json",)), (key,), ("babel",))
    return Protection(
        tests=_default_or_named_tests(tree, call, tests),
        fixtures=below(call.cwd, FIXTURES),
        harness=(
            *around(call.cwd, tuple(f"{start}*" for start in configs)),
            *below(call.cwd, ("__mocks__/",)),
            *files_among(tree, call.cwd, [path for path in given if not path.endswith("package.json")]),
        ),
        partial=(settings,) if key else (),
    )


def _titles_by_file(launch: Launch) -> dict[str, list[str]]:
    """The selection as injected/task.cjs takes it."""
    titles: dict[str, list[str]] = {}
    for file in dict.fromkeys(selection.file for selection in launch.task.only):
        lists = [selection.names for selection in launch.task.only if selection.file == file]
        names = [name for names in lists for name in names] if all(lists) else []
        titles[f"{launch.roots[-1]}/{file}"] = titles_to_run(source(launch, file), names)
    return titles


def _copy_scripts(launch: Launch, *names: str) -> None:
    for name in names:
        (launch.scratch / "node" / f"{name}.cjs").write_bytes((INJECTED / f"{name}.cjs").read_bytes())


def _require(launch: Launch, name: str) -> str:
    return f"--require {json.dumps(str(launch.scratch / 'node' / f'{name}.cjs'), ensure_ascii=False)}"


def watch_node(launch: Launch) -> None:
    """Have every node process of the gate note what it asks for, or else note that some can't."""
    directory = launch.scratch / "node"
    if directory.exists():
        return
    directory.mkdir()
    launch.results.mkdir(exist_ok=True)
    (directory / "root").write_bytes(os.fsencode(launch.roots[-1]))
    _copy_scripts(launch, "unnoticed", "requests.hook")
    if launch.tree_has(PERMISSION_FLAG, MAY_START_NODE):
        (launch.results / "requests-node.asked").write_text("unknown\0\0it may use node's permission model\0")
    else:
        launch.prepend("NODE_OPTIONS", _require(launch, "requests.hook"), " ")


def add_hook(runner: str, launch: Launch, calls: Sequence[Call]) -> None:
    """Have every node process of the gate run `injected/RUNNER.hook.cjs` first."""
    watch_node(launch)
    task_file = launch.scratch / "node" / "task.json"
    if not task_file.exists():
        _copy_scripts(launch, *SHARED_SCRIPTS)
        task = launch.task_for_hooks() | {"only": _titles_by_file(launch)}
        task_file.write_text(json.dumps(to_builtins(task)))
        preloads, watching = _require(launch, "preload"), _require(launch, "requests.hook")
        # Otherwise only the shim brings the preload, since it can also give the permission to read it.
        if watching in launch.env.get("NODE_OPTIONS", ""):
            launch.prepend("NODE_OPTIONS", preloads, " ")
            preloads += f" {watching}"
        launch.add_shim("node", f"preloads={shlex.quote(preloads)}\n{(INJECTED / 'node.sh').read_text()}")
        launch.env.pop("NODE_TEST_CONTEXT", None)
        # A task that is replayed from a cache runs no test.
        launch.env |= {"TURBO_FORCE": "true", "NX_SKIP_NX_CACHE": "true", "NX_DAEMON": "false"}
    _copy_scripts(launch, f"{runner}.hook")


def as_pattern(text: str) -> str:
    """A regular expression for part of an id, where `<tmp>` and its like stand for what differs between runs."""
    escaped = re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text).replace("\n", r"\n")
    return re.sub(r"<(root|tmp|address|uuid|time|server)>", ".*", escaped)


def title_of(case: Case) -> str:
    return case.id.removeprefix(f"{case.file}::")


def full_title_pattern(case: Case) -> str:
    """Jest and Vitest join titles with a space where an id has ` > `, which a title may hold too."""
    return as_pattern(title_of(case)).replace(" > ", " .*")


def path_from(call: Call, case: Case) -> str:
    path = posixpath.relpath(f"/{case.file}", f"/{call.cwd}")
    return f"./{path}" if path.startswith("-") else path
