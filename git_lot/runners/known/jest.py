"""Jest, through a reporter that a preload adds: `npm test -- FLAGS` would reach only a script's last command."""

from functools import partial

from git_lot.rules.reports import Case
from git_lot.runners import javascript, javascript_reach, module_graph
from git_lot.runners.javascript_source import with_failing_tests
from git_lot.runners.journal import follow_journals, read_journals
from git_lot.runners.runner import Call, Runner

CONFIGS = ("jest.config.", "jest.setup.", "setupTests.")


def recognises(call: Call) -> bool:
    if call.program in ("react-scripts", "craco"):
        return call.args[:1] == ("test",)
    return not call.has("--version", "--listTests", "--clearCache")


def _with_failing_tests(path: str, content: bytes, word: str) -> bytes | None:
    return with_failing_tests(path, content, word, "@jest/globals" if b"@jest/globals" in content else "")


def arguments_for(case: Case, call: Call) -> tuple[str, ...]:
    # The path is a pattern too. It comes last, since an option of the command may take any number of words.
    path = javascript.as_pattern(javascript.path_from(call, case)).replace("\\.", ".")
    return ("-t", f"^{javascript.full_title_pattern(case)}$", path)


RUNNER = Runner(
    recognises,
    partial(javascript.protection, configs=CONFIGS, key="jest", tests=javascript.scripts("test", "spec")),
    partial(javascript.add_hook, "jest"),
    partial(read_journals, "jest"),
    temporary_cache="jest_*",
    observe=partial(module_graph.observe, "jest"),
    with_failing_tests=_with_failing_tests,
    can_be_watched=True,
    follow=partial(follow_journals, "jest"),
    can_list=True,
    lists_skips=False,
    can_ignore_failures=True,
    can_split=True,
    can_stop=True,
    changed=javascript_reach.changed,
    arguments_for=arguments_for,
    threshold=javascript.THRESHOLD,
)
