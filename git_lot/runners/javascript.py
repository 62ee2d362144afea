"""What the JavaScript runners share: where tests lie, the preload, and how to repeat a test."""

import json
import os
import posixpath
import re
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


def add_hook(runner: str, launch: Launch, calls: Sequence[Call]) -> None:
    """Have every node process of the gate run `injected/RUNNER.hook.cjs` first."""
    directory = launch.scratch / "node"
    if not directory.exists():
        directory.mkdir()
        (directory / "root").write_bytes(os.fsencode(launch.roots[-1]))
        for name in SHARED_SCRIPTS:
            (directory / f"{name}.cjs").write_bytes((INJECTED / f"{name}.cjs").read_bytes())
        task = launch.task_for_hooks() | {"only": _titles_by_file(launch)}
        (directory / "task.json").write_text(json.dumps(to_builtins(task)))
        launch.prepend(
            "NODE_OPTIONS", f"--require {json.dumps(str(directory / 'preload.cjs'), ensure_ascii=False)}", " "
        )
        launch.add_shim("node", (INJECTED / "node.sh").read_text())
        launch.env.pop("NODE_TEST_CONTEXT", None)
        # A task that is replayed from a cache runs no test.
        launch.env |= {"TURBO_FORCE": "true", "NX_SKIP_NX_CACHE": "true", "NX_DAEMON": "false"}
    (directory / f"{runner}.hook.cjs").write_bytes((INJECTED / f"{runner}.hook.cjs").read_bytes())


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
