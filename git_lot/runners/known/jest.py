"""Jest, whose JSON flags a preload adds: `npm test -- FLAGS` would reach only a script's last command."""

from functools import partial

from git_lot.runners import javascript, module_graph
from git_lot.runners.javascript_source import with_failing_tests
from git_lot.runners.runner import Call, Runner

CONFIGS = ("jest.config.", "jest.setup.", "setupTests.")


def recognises(call: Call) -> bool:
    if call.program in ("react-scripts", "craco"):
        return call.args[:1] == ("test",)
    return call.program in ("jest", "jest.js") and not call.has("--version", "--listTests", "--clearCache")


def _with_failing_tests(path: str, content: bytes, word: str) -> bytes | None:
    return with_failing_tests(path, content, word, "@jest/globals" if b"@jest/globals" in content else "")


RUNNER = Runner(
    recognises,
    partial(javascript.protection, configs=CONFIGS, key="jest", tests=javascript.scripts("test", "spec")),
    partial(javascript.add_hook, "jest"),
    partial(javascript.read_json_reports, "jest", ("pending", "disabled")),
    observe=partial(module_graph.observe, "jest"),
    with_failing_tests=_with_failing_tests,
    can_be_watched=True,
)
