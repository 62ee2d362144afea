"""What names say about a file that may hold a test's expected values, and how a source file would name it."""

import re
from posixpath import basename, dirname, splitext

from git_lot.rules.trees import Tree

_MODULES = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".rb", ".php")
_COMPONENTS = (".jsx", ".tsx", ".vue", ".svelte")
_COMPILED = (".go", ".rs", ".java", ".kt", ".c", ".h", ".cc", ".cpp")
SOURCES = (*_MODULES, *_COMPONENTS, *_COMPILED, ".sh")
PROGRAMS = (*SOURCES, ".sql", ".j2", ".jinja", ".tmpl", ".tpl", ".awk", ".jq", ".lua")
# Only a snapshot or approval library gives such a name.
SNAPSHOT = r"(?i)\.(golden|approved|verified|snap|ambr)(\.|$)|(^|/)(\.|__)snapshots(__)?/"
EXPECTED = (
    rf"{SNAPSHOT}|(^|/)test_[^/]*/"
    r"|(^|[/_.-])(goldens?|expected|snapshots?|baselines?|fixtures?|testdata|outputs?)[/_.-]"
)
# Prose and manifests, which tests merely look at.
LOOKED_AT = (
    r"(?i)\.(mdx?|rst|adoc)$|(^|/)(docs?|man)/|(^|/)(readme|change(s|log)|history|news|licen[cs]e)[^/]*$"
    r"|(^|/)(\.|_*(version|about)_*(\.\w+)?$|requirements|go\.(mod|sum)$|gemfile|pom\.xml$|manifest\.)"
    r"|(package|composer|jsr|deno|tsconfig.*)\.json$|(pyproject|cargo)\.toml$|[.-]lock(\.\w+)?$"
    r"|\.(cfg|cff|gemspec|gradle|kts|pyi)$|(docker|make)file$"
)
# A framework opens these for the code, with only the test on the stack.
_FRAMEWORK_FOLDER = r"(^|/)(templates|views|static|public|locales?|migrations|src/main)/"
_DEFINES_CODE = rb"\b(def|class|function|lambda|fn)\b|\) *(=>|\{)|\w=>|[=(] *(async )?\w+ +=>|\): [^=\n]+=>"
_QUOTE = "[\"'`]"


def _holds_only_constants(tree: Tree, path: str) -> bool:
    is_module = path.endswith(_MODULES) and splitext(basename(path))[0] not in ("__init__", "index")
    text = tree.read(path) or b"" if is_module else b""
    return bool(re.search(rb"=|export default", text)) and not re.search(_DEFINES_CODE, text)


def may_hold_expected_values(tree: Tree, path: str) -> bool:
    """Return False for code, prose and manifests, unless they lie where expected values do."""
    if re.search(SNAPSHOT, path) or re.search(EXPECTED, f"{dirname(path)}/"):
        return True
    if re.search(LOOKED_AT, path) or re.search(_FRAMEWORK_FOLDER, path):
        return False
    return not path.endswith(SOURCES) or _holds_only_constants(tree, path)


def spellings(tree: Tree, path: str) -> dict[str, str]:
    """Return the words by which a source file may name this one, each with a pattern for such a use."""
    file, folder = basename(path), dirname(path)
    stem, suffix = splitext(file)
    if path.endswith(SOURCES) and not _holds_only_constants(tree, path):
        # A module with functions is code even if only tests import it.
        place = rf"{re.escape(basename(folder))}\W+{re.escape(file)}{_QUOTE}"
        return {file: rf"(?m)^(?!.*(from|import|require|[mM]ock)).*{place}"}
    found = {}
    while folder and not any(name.endswith(SOURCES) for name in tree.listing(folder)):
        found[basename(folder)] = _use_of_folder(re.escape(basename(folder)))
        folder = dirname(folder)
    if not found:
        found[f"*{suffix}"] = rf"embed .*\*{re.escape(suffix)}"
    if suffix == ".json" or path.endswith(SOURCES):
        found[stem] = _import_of(re.escape(stem), is_python=suffix == ".py")
    return found | {file: rf"(?<![\w.-]){re.escape(file)}{_QUOTE}|embed .*{re.escape(file)}"}


def _use_of_folder(name: str) -> str:
    """Return a pattern for a path that stands for all of the folder's files, since it goes on to name none."""
    one_file = rf"[\w./-]*\w\.\w+{_QUOTE}"
    as_path = rf"(?:{_QUOTE}|/){name}/(?!{one_file})|/{name}{_QUOTE}|embed .*\b{name}\b"
    as_segment = rf"(?i:join|path|dir|glob|/ ).*{_QUOTE}{name}{_QUOTE}(?![ ,/)]+{_QUOTE}{one_file})"
    return f"{as_path}|{as_segment}"


def _import_of(stem: str, *, is_python: bool) -> str:
    by_path = rf"\b(from|import|require\w*)\b.*(/|{_QUOTE}){stem}(\.\w+)?{_QUOTE}"
    by_module = rf"|^\s*(from|import) [\w., ]*\b{stem}\b|^\s+{stem},$|\.{stem}{_QUOTE}"
    return f"(?m){by_path}{by_module if is_python else ''}"
