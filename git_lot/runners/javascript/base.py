"""What the JavaScript runners share: where tests lie, their hook, and how to repeat a test."""

import posixpath
import re
from collections.abc import Sequence

from git_lot.rules.patterns import below
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case, Footprint
from git_lot.rules.trees import Tree
from git_lot.runners.javascript import footprint, reach
from git_lot.runners.javascript.hooks import add_hook
from git_lot.runners.launch import Launch
from git_lot.runners.protecting import around, files_among, is_named_for_tests, manifest_keys
from git_lot.runners.reach import Changed, Edit, Reach
from git_lot.runners.results.journal import JournalRunner
from git_lot.runners.runner import AddsFailingTests, Call, Feature, Observes, Repeats, TracksReach

EXTENSIONS = ("[jt]s", "[jt]sx", "[cm][jt]s")


def scripts(*stems: str) -> tuple[str, ...]:
    """Return a pattern for each stem with each extension."""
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
    """Return the paths of a runner's tests, fixtures and config.

    `configs` start the names of its config files, and `key` is its entry in package.json.
    `tests` are further patterns that it collects when the command names no tests.
    """
    given = call.values("--config", "-c")
    # A footprint lists whole files, and most of a package.json is the project's own.
    settings = manifest_keys("package.json", around(call.cwd, ("package.json",)), (key,), ("babel",))
    return Protection(
        tests=_default_or_named_tests(tree, call, tests),
        fixtures=below(call.cwd, footprint.FIXTURES),
        harness=(
            *around(call.cwd, tuple(f"{start}*" for start in configs)),
            *below(call.cwd, ("__mocks__/",)),
            *files_among(tree, call.cwd, [path for path in given if not path.endswith("package.json")]),
        ),
        partial=(settings,) if key else (),
    )


def as_pattern(text: str) -> str:
    """Return a regular expression for part of an id. `<tmp>` and its like stand for what differs between runs."""
    escaped = re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text).replace("\n", r"\n")
    return re.sub(r"<(root|tmp|address|uuid|time|server)>", ".*", escaped)


def title_of(case: Case) -> str:
    return case.id.removeprefix(f"{case.file}::")


def full_title_pattern(case: Case) -> str:
    """Return a pattern for titles that are joined by a space where an id has ` > `, which a title may hold too."""
    return as_pattern(title_of(case)).replace(" > ", " .*")


def path_from(call: Call, case: Case) -> str:
    path = posixpath.relpath(f"/{case.file}", f"/{call.cwd}")
    return f"./{path}" if path.startswith("-") else path


class JavaScriptRunner(JournalRunner, Observes, TracksReach, Repeats, AddsFailingTests):
    """A runner with a hook in `injected/NAME.hook.cjs`."""

    features = Feature.IGNORES_FAILURES | Feature.SPLITS | Feature.OBSERVES_ONLY | Feature.READS_ARE_KNOWN

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        add_hook(self.name, launch)

    def observe(self, launch: Launch) -> Footprint:
        return footprint.observe(self.name, launch)

    def changed(self, record: Reach, edit: Edit) -> Changed | None:
        return reach.changed(record, edit)
