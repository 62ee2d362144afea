"""Mocha, through a reporter that a preload names. Its TAP has neither files nor the kind of a failure."""

from functools import partial

from git_lot.rules.reports import Case
from git_lot.runners import javascript, javascript_reach, module_graph
from git_lot.runners.javascript_source import with_failing_tests
from git_lot.runners.journal import follow_journals, read_journals
from git_lot.runners.runner import Call, Runner


def recognises(call: Call) -> bool:
    return not call.has("--version")


def arguments_for(case: Case, call: Call) -> tuple[str, ...]:
    """No file is named, since the others may hold hooks that the test needs."""
    if call.has("-f", "--fgrep", "-i", "--invert"):
        return ()
    return ("--grep", f"^{javascript.as_pattern(javascript.title_of(case))}$")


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
    follow=partial(follow_journals, "mocha"),
    can_list=True,
    can_ignore_failures=True,
    can_split=True,
    can_stop=True,
    changed=javascript_reach.changed,
    arguments_for=arguments_for,
)
