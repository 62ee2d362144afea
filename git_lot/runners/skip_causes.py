"""Which unset variables may be why a test was skipped. Where the source leaves doubt, a variable may be."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache

from git_lot.rules.reports import Case, Results
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import join, text, upwards
from git_lot.runners.source_imports import imports_in, language_of

# Much code looks at these for its output. They count only where a test's own file asks.
_TERMINAL = r"TERM|TERM_\w+|COLORTERM|COLUMNS|LINES|NO_COLOR|FORCE_COLOR|CLICOLOR\w*|LS_COLORS|SHELL|PAGER"
# For languages whose processes we can't watch: Go, Java, Ruby, PHP and C.
_READS_VARIABLE = (
    r"""(?i)(?:\w*env(?:\.fetch|\.key\?)?[(\[]|EnvironmentVariable\(named\s*=)\s*["'](\w+)["']"""
)
_SKIP = (
    r"(?i)[.@]skip|\bskip\w*\s*[(:]|\bskip [\"']|importorskip|\.runIf|\bx(it|describe|test)\("
    r"|Skipped\(|assume[TF]|@(En|Dis)abled"
)
_ALWAYS = (
    r"""@(\w+\.)*(skip|Disabled)\b(?!\w)|((it|test|describe|suite)\.skip|x(it|test|describe))\(\s*["'`]"""
)
_ALWAYS_BY_OPTION = r"""\bskip:\s*(true\b|["'][^"']*["']\s*[,}])"""
_MACHINE = r"""(?x)
    "[^"]*" | '[^']*' | \b(?: sys\.[\w.]+ | os\.name | platform\.[\w.]+ | process\.(?:platform|arch|version)[\w.]*
    | runtime\.GO\w+ | testing\.Short | (?i:(?:is_?)?(?:win(?:dows|32)?|mac(?:os)?|linux|pypy|py\d+))
    | reason|if|not|and|or|in|[Tt]rue|[Ff]alse|\d+ )\b
"""


def _is_about_the_machine(condition: str) -> bool:
    return not re.search(r"\w", re.sub(_MACHINE, "", condition))


def _arguments(source: str) -> str:
    """The text up to the bracket that closes the call which it lies in."""
    depth = 1
    for token in re.finditer(r""""[^"]*"|'[^']*'|[()]""", source):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth == 0:
            return source[: token.start()]
    return source


def _enclosing(lines: Sequence[str], at: int) -> Iterator[str]:
    """The lines that open the blocks around this one, innermost first, going by indentation."""
    depth = len(lines[at]) - len(lines[at].lstrip())
    for line in reversed(lines[:at]):
        if line.strip() and len(line) - len(line.lstrip()) < depth:
            depth = len(line) - len(line.lstrip())
            yield line.strip()


def _ignores_variables(lines: Sequence[str], at: int) -> bool:
    """Whether the skip on this line is unconditional, or depends only on the platform or an installed module."""
    line, blocks = lines[at].strip(), list(_enclosing(lines, at))
    guards = [block for block in blocks if re.match(r"\W*(if|elif|else|unless|except|catch|case)\b", block)]
    if not all(map(_is_about_the_machine, guards)):
        return False
    if re.match(_ALWAYS, line) or re.search(_ALWAYS_BY_OPTION, line) or "importorskip" in line:
        return True
    if call := re.search(r"(?i)(skip(if|unless)|runIf)\(", line):
        condition = _arguments("\n".join([line[call.end() :], *lines[at + 1 : at + 10]]))
        # pytest evaluates a string.
        return not condition.lstrip().startswith(("'", '"')) and _is_about_the_machine(condition)
    return bool(guards) and guards[0] == blocks[0]


def _skips_in(source: str) -> list[bool]:
    """For each place that may skip a test, whether it does so whatever the variables are."""
    lines = source.split("\n")
    return [
        _ignores_variables(lines, at)
        for at, line in enumerate(lines)
        if re.search(_SKIP, line) and not line.lstrip().startswith(("#", "//", "* "))
    ]


def _is_for_tests(path: str) -> bool:
    return bool(re.search(r"(?i)test|spec|e2e", path))


class SkipCauses:
    """For one run, and the variables that were withheld from it."""

    def __init__(self, tree: Tree, paths: Sequence[str], run: Results, withheld: Collection[str]) -> None:
        self._tree, self._withheld, self._harness = tree, withheld, run.footprint.harness
        self._cases = run.report.cases if run.report else ()
        self._asked = [
            (*self._place(asker), name) for asker, name in run.requests.variables if name in withheld
        ]
        self._by_name: dict[tuple[str | None, str], list[str]] = defaultdict(list)
        for path in paths:
            directory, stem = posixpath.split(posixpath.splitext(path)[0])
            self._by_name[language_of(path), stem].append(path)
            if stem in ("__init__", "index") or path.endswith(".go"):
                self._by_name[language_of(path), posixpath.basename(directory)].append(path)
        self._imported, self._skips = cache(self._imported_by), cache(self._skips_of)
        self._causes = cache(self._causes_in)

    def variables_for(self, case: Case) -> list[str]:
        causes = self._causes(case.file)
        return sorted({name for test, name in causes if not test or test in re.findall(r"\w+", case.id)})

    def _place(self, asker: str) -> tuple[str, str]:
        """(file, test); the test is empty if the whole file may depend on the answer."""
        file, _, function = asker.partition("::")
        is_test = any(case.file == file and function in re.findall(r"\w+", case.id) for case in self._cases)
        return file, function if function and is_test else ""

    def _causes_in(self, file: str) -> list[tuple[str, str]]:
        """(test or empty, variable) of what was asked for on behalf of this file's tests."""
        if not file:
            return [(test, name) for _, test, name in self._asked if not re.fullmatch(_TERMINAL, name)]
        if file.endswith(".rs"):  # A Rust test is ignored when it is compiled.
            return []
        used = self._used_by(file)
        asked = self._asked if language_of(file) else list(self._read_in(used))
        causes = [
            (test, name)
            for asker, test, name in asked
            if asker == file or (asker in used and not test and not re.fullmatch(_TERMINAL, name))
        ]
        return [] if not causes or self._skips_whatever_is_set(file, used) else causes

    def _skips_whatever_is_set(self, file: str, used: Collection[str]) -> bool:
        """Whether the file has a skip, and no variable decides any of its own or its helpers'."""
        support = [path for path in used if _is_for_tests(path) or path in (file, *self._harness)]
        return bool(self._skips(file)) and all(skip for path in support for skip in self._skips(path))

    def _read_in(self, files: Collection[str]) -> Iterator[tuple[str, str, str]]:
        for file in files:
            for found in re.finditer(_READS_VARIABLE, text(self._tree, file)):
                if found[1] in self._withheld and not re.match(r"(?i)(un)?(set|put)", found[0]):
                    yield file, "", found[1]

    def _skips_of(self, file: str) -> list[bool]:
        return _skips_in(text(self._tree, file))

    def _used_by(self, file: str) -> set[str]:
        """The file, its set-up, and whatever those may import."""
        above = upwards(posixpath.dirname(file))
        found = {file, *(join(at, name) for at in above for name in ("conftest.py", "__init__.py"))}
        found.update(path for path in self._harness if posixpath.basename(path) != "conftest.py")
        if file.endswith(".go"):
            names = self._tree.listing(above[0])
            found.update(join(above[0], name) for name in names if name.endswith("_test.go"))
        pending = list(found)
        for path in pending:
            new = self._imported(path) - found
            found |= new
            pending += new
        return found

    def _imported_by(self, file: str) -> set[str]:
        """The files whose names it imports, in whichever directory they are."""
        language, source = language_of(file), text(self._tree, file)
        if language is None:
            named = {
                path for word in re.findall(r"\w+", source) for path in self._by_name.get((None, word), ())
            }
            suffix = posixpath.splitext(file)[1]
            return {
                p for p in named if _is_for_tests(p) and p.endswith(suffix) and not p.endswith("_test.go")
            }
        words = set()
        for name, _ in imports_in(file, source):
            if language == "python":
                words.update(name.split("."))
            else:
                last = posixpath.basename(name.rstrip("./")) or "index"
                words.update((last, posixpath.splitext(last)[0]))
        return {path for word in words for path in self._by_name.get((language, word), ())}
