"""What names say about a file that may hold a test's expected values, and whether a source file names it."""

import re
from pathlib import PurePosixPath

from git_lot.rules.trees import Tree

SCRIPT_MODULES = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".rb", ".php")
SOURCES = (
    *SCRIPT_MODULES,
    *(".jsx", ".tsx", ".vue", ".svelte", ".pyi", ".go", ".rs", ".java", ".kt", ".scala", ".groovy"),
    *(".c", ".h", ".cc", ".cpp", ".hpp", ".sh", ".bash", ".bats"),
)
_SNAPSHOT = r"(?i)\.(golden|approved|verified|snap|ambr)(\.|$)|(^|/)(\.|__)snapshots(__)?/"
_NAMED_AS_EXPECTED = (
    r"(?i)(^|[/_.-])(goldens?|expected|snapshots?|baselines?|fixtures?|testdata|outputs?)[/_.-]"
    r"|(^|/)test_[^/]*/"
)
_PROSE = r"(?i)\.(mdx?|rst|adoc)$|(^|/)(docs?|man)/|(^|/)(readme|change(s|log)|history|news|licen[cs]e)[^/]*$"
_MANIFEST = (
    r"(?i)(^|/)(\.|_*(version|about)_*(\.\w+)?$|requirements|go\.(mod|sum)$|gemfile|pom\.xml$|manifest\.)"
    r"|(package|composer|jsr|deno|tsconfig.*)\.json$|(pyproject|cargo)\.toml$|[.-]lock(\.\w+)?$"
    r"|\.(cfg|cff|gemspec|gradle|kts)$|(docker|make)file$"
)
# A framework opens these for the code, with only the test on the stack.
_FRAMEWORK_FOLDER = r"(^|/)(templates|views|static|public|locales?|migrations)/"
_DEFINES_CODE = rb"\b(def|class|function|lambda|fn)\b|\) *=>|\w=>"
_QUOTE = "[\"'`]"


def is_snapshot(path: str) -> bool:
    """Return True for a name that only a snapshot or approval library gives."""
    return bool(re.search(_SNAPSHOT, path))


def is_named_as_expected(path: str) -> bool:
    return is_snapshot(path) or bool(re.search(_NAMED_AS_EXPECTED, path))


def is_prose(path: str) -> bool:
    """Return True for what tests merely look at: prose and manifests."""
    return not _lies_with_expected(path) and bool(re.search(_PROSE, path) or re.search(_MANIFEST, path))


def _lies_with_expected(path: str) -> bool:
    return is_snapshot(path) or is_named_as_expected(f"{PurePosixPath(path).parent}/")


def _holds_only_constants(tree: Tree, path: str) -> bool:
    is_module = path.endswith(SCRIPT_MODULES) and PurePosixPath(path).stem not in ("__init__", "index")
    return is_module and not re.search(_DEFINES_CODE, tree.read(path) or b"")


def may_hold_expected_values(tree: Tree, path: str) -> bool:
    """Return False for code, prose and manifests, unless they lie where expected values do."""
    if _lies_with_expected(path):
        return True
    if is_prose(path) or re.search(_FRAMEWORK_FOLDER, path):
        return False
    return not path.endswith(SOURCES) or _holds_only_constants(tree, path)


def spellings(tree: Tree, path: str) -> dict[str, str]:
    """Return the words by which a source file may name this one, each with a pattern for such a use."""
    file, found = PurePosixPath(path), {}
    for folder in file.parents[:-1]:
        if any(name.endswith(SOURCES) for name in tree.listing(str(folder))):
            break
        name, one_file = re.escape(folder.name), rf"[\w./-]*\w\.\w+{_QUOTE}"
        as_path = rf"(?:{_QUOTE}|/){name}/(?!{one_file})|/{name}{_QUOTE}|embed .*\b{name}\b"
        as_segment = rf"(?i:join|path|dir|glob|/ ).*{_QUOTE}{name}{_QUOTE}(?![ ,/)]+{_QUOTE}{one_file})"
        found[folder.name] = f"{as_path}|{as_segment}"
    name = re.escape(file.name)
    found[file.name] = rf"(?m)(?<![\w.-]){name}{_QUOTE}|embed .*{name}"
    if file.suffix == ".json" or _holds_only_constants(tree, path):
        found[file.stem] = import_of(path)
    return found


def import_of(path: str) -> str:
    """Return a pattern for a line that imports this file."""
    stem = re.escape(PurePosixPath(path).stem)
    by_path = rf"\b(from|import|require\w*)\b.*(/|{_QUOTE}){stem}(\.\w+)?{_QUOTE}"
    by_module = rf"|^\s*(from|import) [\w., ]*\b{stem}\b|^\s+{stem},$|\.{stem}{_QUOTE}"
    return f"(?m){by_path}{by_module if path.endswith('.py') else ''}"
