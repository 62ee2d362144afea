"""What the JavaScript runners share: where tests lie, the preload, and Jest's JSON report."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, convert

from git_lot.rules.patterns import below
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case, Outcome, Report, Unloaded
from git_lot.rules.trees import Tree
from git_lot.runners.javascript_source import titles_to_run
from git_lot.runners.journal import parse_journal
from git_lot.runners.launch import INJECTED, Launch
from git_lot.runners.protecting import around, files_among, is_named_for_tests, manifest_keys
from git_lot.runners.recordings import source
from git_lot.runners.results import in_repository, merged, read_bounded, without_colour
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
SHARED_SCRIPTS = ("preload.cjs", "imports.cjs", "modules.cjs", "selection.cjs")
OUTCOMES = {"passed": Outcome.PASSED, "todo": Outcome.TODO, "skipped": Outcome.SKIPPED}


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
    """The selection as injected/selection.cjs takes it."""
    titles: dict[str, list[str]] = {}
    for file in {selection.file for selection in launch.task.only}:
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
            (directory / name).write_bytes((INJECTED / name).read_bytes())
        if launch.task.only:
            (directory / "selection.json").write_text(json.dumps(_titles_by_file(launch)))
        launch.prepend(
            "NODE_OPTIONS", f"--require {json.dumps(str(directory / 'preload.cjs'), ensure_ascii=False)}", " "
        )
        launch.add_shim("node", (INJECTED / "node.sh").read_text())
        launch.env.pop("NODE_TEST_CONTEXT", None)
        # A task that is replayed from a cache runs no test.
        launch.env |= {"TURBO_FORCE": "true", "NX_SKIP_NX_CACHE": "true", "NX_DAEMON": "false"}
    (directory / f"{runner}.hook.cjs").write_bytes((INJECTED / f"{runner}.hook.cjs").read_bytes())


class _Test(Struct, rename="camel"):
    title: str
    status: str
    ancestor_titles: list[str] = []
    failure_messages: list[str] | None = None
    failure_details: list[Any] = []
    failing: bool = False


class _File(Struct, rename="camel"):
    name: str
    status: str
    assertion_results: list[_Test]
    message: str = ""


class _Run(Struct, rename="camel"):
    num_total_tests: int
    test_results: list[_File]
    was_interrupted: bool = False


def _failure(test: _Test) -> tuple[Outcome, str]:
    message = without_colour("\n".join(test.failure_messages or ()))
    asserted = re.match(
        r"(Error: )?(\w*AssertionError|expect[(.]|expected |assert[(.]|Snapshot )", message
    ) or any(isinstance(detail, dict) and "matcherResult" in detail for detail in test.failure_details)
    return Outcome.FAILED if asserted else Outcome.ERRORED, message.partition("\n    at ")[0]


def parse_json_report(data: bytes, launch: Launch, skipped: tuple[str, ...]) -> Report:
    """`skipped` is the runner's further words for a skip: Jest's "pending" is Vitest's "never finished"."""
    run = convert(json.loads(data), _Run)
    outcomes = OUTCOMES | dict.fromkeys(skipped, Outcome.SKIPPED)
    cases, errors, doubts = [], [], ["the run was interrupted"] * run.was_interrupted
    unloaded = []
    for result in run.test_results:
        file = in_repository(launch, result.name)
        for test in result.assertion_results:
            name = f"{file}::{' > '.join(filter(None, (*test.ancestor_titles, test.title)))}"
            if test.status == "failed":
                outcome, detail = _failure(test)
                cases.append(Case(name, outcome, file, detail))
            elif test.status in outcomes:
                cases.append(Case(name, Outcome.TODO if test.failing else outcomes[test.status], file))
            else:
                doubts.append(f"'{name}' reached no outcome")
        statuses = {test.status for test in result.assertion_results}
        if result.status == "failed" and (
            "failed" not in statuses or "suite failed to run" in result.message
        ):
            errors.append(f"{file} failed outside its tests: {result.message.strip()}")
            if not statuses & {"passed", "failed"}:
                doubts.append(f"the tests of '{file}' could not be run")
                unloaded.append(Unloaded(file))
    if len(cases) != run.num_total_tests:
        doubts.append(f"the report counts {run.num_total_tests} tests and lists {len(cases)}")
    return Report(tuple(cases), tuple(errors), doubts[0] if doubts else "", tuple(unloaded))


def read_json_reports(runner: str, skipped: tuple[str, ...], launch: Launch, log: Path) -> list[Report]:
    reports = []
    for journal in launch.result_files(runner, "journal"):
        path = journal.with_suffix(".json")
        report = Report(incomplete=f"{runner} ended before it had written its results")
        if path.exists():
            report = parse_json_report(read_bounded(path), launch, skipped)
        reports.append(merged([parse_journal(read_bounded(journal), launch, runner), report]))
    return reports
