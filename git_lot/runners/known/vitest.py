"""Vitest, through a reporter that a preload adds."""

from functools import partial

from git_lot.rules.protection import ProtectedPart, Role
from git_lot.rules.reports import Case
from git_lot.runners import javascript, javascript_reach, module_graph
from git_lot.runners.javascript_source import restore_in_source, split_in_source, with_failing_tests
from git_lot.runners.journal import follow_journals, read_journals
from git_lot.runners.runner import Call, Runner

CONFIGS = ("vitest.config.", "vite.config.", "vitest.workspace.", "vitest.projects.", "vitest.setup.")


def recognises(call: Call) -> bool:
    return not call.has("--version", "list", "bench")


def arguments_for(case: Case, call: Call) -> tuple[str, ...]:
    path = javascript.path_from(call, case)
    if call.has("-t", "--testNamePattern"):  # it refuses a second
        return (path,)
    # Before Vitest 2, the full title begins with a space.
    return ("-t", f"^ ?{javascript.full_title_pattern(case)}$", path)


RUNNER = Runner(
    recognises,
    partial(javascript.protection, configs=CONFIGS),
    partial(javascript.add_hook, "vitest"),
    partial(read_journals, "vitest"),
    observe=partial(module_graph.observe, "vitest"),
    tests_in_code=ProtectedPart((), split_in_source, restore_in_source, Role.TEST, serves_other_files=False),
    with_failing_tests=partial(with_failing_tests, module="vitest"),
    can_be_watched=True,
    follow=partial(follow_journals, "vitest"),
    can_list=True,
    lists_skips=False,
    can_ignore_failures=True,
    can_split=True,
    can_stop=True,
    changed=javascript_reach.changed,
    arguments_for=arguments_for,
    threshold=javascript.THRESHOLD,
)
