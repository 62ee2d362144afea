"""Vitest, whose JSON reporter a preload adds. Its `success` is ignored: that is true for a dead worker."""

from functools import partial

from git_lot.rules.protection import ProtectedPart, Role
from git_lot.runners import javascript, module_graph
from git_lot.runners.javascript_source import restore_in_source, split_in_source, with_failing_tests
from git_lot.runners.runner import Call, Runner

CONFIGS = ("vitest.config.", "vite.config.", "vitest.workspace.", "vitest.projects.", "vitest.setup.")


def recognises(call: Call) -> bool:
    return call.program in ("vitest", "vitest.mjs") and not call.has("--version", "list", "bench")


RUNNER = Runner(
    recognises,
    partial(javascript.protection, configs=CONFIGS),
    partial(javascript.add_hook, "vitest"),
    partial(javascript.read_json_reports, "vitest", ()),
    observe=partial(module_graph.observe, "vitest"),
    tests_in_code=ProtectedPart((), split_in_source, restore_in_source, Role.TEST),
    with_failing_tests=partial(with_failing_tests, module="vitest"),
    can_be_watched=True,
)
