"""Mocha, through a reporter that a preload names. Its TAP has neither files nor the kind of a failure."""

from functools import partial

from git_lot.runners import javascript, module_graph
from git_lot.runners.javascript_source import with_failing_tests
from git_lot.runners.journal import read_journals
from git_lot.runners.runner import Call, Runner


def recognises(call: Call) -> bool:
    return call.program in ("mocha", "_mocha", "mocha.js") and not call.has("--version")


RUNNER = Runner(
    recognises,
    partial(
        javascript.protection, configs=(".mocharc.",), key="mocha", tests=javascript.scripts("/test/**/*")
    ),
    partial(javascript.add_hook, "mocha"),
    partial(read_journals, "mocha"),
    observe=partial(module_graph.observe, "mocha"),
    with_failing_tests=partial(with_failing_tests, assertions="assert"),
    can_be_watched=True,
)
