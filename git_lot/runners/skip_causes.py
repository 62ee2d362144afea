"""Which unset variables may be why a test was skipped. Where the source leaves doubt, a variable may be."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache

from git_lot.rules.reports import Case, Results
from git_lot.rules.trees import Tree
from git_lot.runners.imports import imports_in, language_of
from git_lot.runners.manifests import join, text, upwards, with_needs

# Much code looks at these for its output. They count only in a test's own file.
_TERMINAL = r"TERM(_\w+)?|COLORTERM|COLUMNS|LINES|(NO|FORCE)_COLOR|CLICOLOR\w*|LS_COLORS|SHELL|PAGER|LESS|PWD"
_SETS_VARIABLE = r"""(?i)(set|put|del|stub)_?env|environ\.pop|\bdelete\s|env\w*(\.\w+|\[[^]]*])\s*=(?!=)"""
_TEST = r"""(?:async )?(?:def|func) ((?i:test)\w*)|(?:it|test|specify)\b[\w.]*[( ]\s*["'`]([^"'`$#%]*)"""
_FUNCTION = r"(?:def|function|func)\s+(?!__init__)(\w+)|(\w+)\s*=.*=>"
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
    """Return the text up to the bracket that closes the call which it lies in."""
    depth = 1
    for token in re.finditer(r""""[^"]*"|'[^']*'|[()]""", source):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth == 0:
            return source[: token.start()]
    return source


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "//", "* "))


def _enclosing(lines: Sequence[str], at: int) -> Iterator[str]:
    """Yield the lines that open the blocks around this one, innermost first, going by indentation."""
    depth = _indent(lines[at])
    for line in reversed(lines[:at]):
        if line.strip() and _indent(line) < depth:
            depth = _indent(line)
            yield line.strip()


def _ignores_variables(lines: Sequence[str], at: int) -> bool:
    """Return True if the skip on this line is unconditional, or depends only on the platform or a module."""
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


def _is_for_tests(path: str) -> bool:
    return bool(re.search(r"(?i)test|spec|e2e", path))


def variables_in(line: str) -> set[str]:
    """Return the words that may name a variable which this line of source asks for."""
    if re.search(_SETS_VARIABLE, line) or _is_comment(line):
        return set()
    names = re.findall(r"""["']([A-Za-z]\w+)["'](?!\s*:\s*\S)""", line)
    if re.search(r"\b(process|meta)\.env\b", line):
        names += re.findall(r"[A-Za-z]\w+", line)
    return set(names)


def names_asked_for(tree: Tree, run: Results, log: str = "") -> set[str]:
    """Return the variables and paths that a failed run tried, or that its failures, their files or `log` name."""
    messages = [*(case.detail for case in run.failures), *(run.report.errors if run.report else ())]
    sources = [text(tree, file) for file in {case.file for case in run.failures} if file]
    words = "\n".join([*messages, log, *sources])
    names = {name for line in words.split("\n") for name in variables_in(line)}
    # As in "set DATABASE_URL", or a field of settings that is named after its variable.
    names.update(re.findall(r"\b[A-Z]+_\w+", "\n".join([*messages, log]).upper()))
    names.update(re.findall(r"""["'](?:\./)?([\w./-]*\w)["']""", words), run.requests.readers)
    return {name for name in names if not re.fullmatch(_TERMINAL, name)}


def _is_in_another_test(blocks: Iterable[str], case: Case) -> bool:
    titles = [found[1] or found[2] for block in blocks if (found := re.match(_TEST, block))]
    return any(not re.search(rf"{re.escape(title)}(?!\w)", case.id) for title in titles if title)


class SkipCauses:
    """Searches the source of a run's skipped tests for the variables that were withheld from it."""

    def __init__(self, tree: Tree, paths: Sequence[str], run: Results, withheld: Collection[str]) -> None:
        self._tree, self._withheld, self._harness = tree, set(withheld), run.footprint.harness
        self._any_name = re.compile(rf"(?i)\b({'|'.join(map(re.escape, withheld))})\b")
        self._by_name: dict[tuple[str | None, str], list[str]] = defaultdict(list)
        for path in paths:
            directory, stem = posixpath.split(posixpath.splitext(path)[0])
            self._by_name[language_of(path), stem].append(path)
            if stem in ("__init__", "index") or path.endswith(".go"):
                self._by_name[language_of(path), posixpath.basename(directory)].append(path)
        self._imported, self._skips = cache(self._imported_by), cache(self._skips_of)
        self._asked, self._causes = cache(self._asked_in), cache(self._causes_in)

    def variables_for(self, case: Case) -> list[str]:
        """Return the withheld variables that may be why this test was skipped."""
        causes = self._causes(case.file)
        return sorted({name for name, blocks in causes if not _is_in_another_test(blocks, case)})

    def _causes_in(self, file: str) -> list[tuple[str, list[str]]]:
        """Return each variable that may decide a skip in this file, with the blocks around it if it stands there."""
        if not file or file.endswith(".rs"):  # A Rust test is ignored when it is compiled.
            return []
        used = self._used_by(file)
        support = [path for path in used if _is_for_tests(path) or path in (file, *self._harness)]
        if self._skips(file) and all(all(self._skips(path)) for path in support):
            return []  # No variable decides any skip of its own or of its helpers.
        causes, deciding = list(self._asked(file)), "\n".join(map(self._deciding_lines, support))
        for path in used - {file}:
            for name, blocks in self._asked(path):
                # The project's own functions count only if a condition or the set-up calls them.
                functions = ["".join(names) for block in blocks for names in re.findall(_FUNCTION, block)[:1]]
                is_reached = path in support or not functions or f"{functions[-1]}(" in deciding
                if is_reached and not re.fullmatch(_TERMINAL, name):
                    causes.append((name, []))
        return causes

    def _asked_in(self, file: str) -> list[tuple[str, list[str]]]:
        """Return the withheld variables that the file asks for, each with the blocks around it."""
        source = text(self._tree, file)
        lines, found = source.split("\n"), []
        for at, line in enumerate(lines):
            if self._any_name.search(line):
                names = variables_in(line)
                if "BaseSettings" in source:  # pydantic-settings fills in each field from its variable.
                    names.update(map(str.upper, re.findall(r"^\s+(\w+):", line)))
                found += [(name, list(_enclosing(lines, at))) for name in names & self._withheld]
        return found

    def _deciding_lines(self, file: str) -> str:
        """Return the file's text without the bodies of its tests, but for their conditions."""
        kept, test_depth = [], None
        for line in text(self._tree, file).split("\n"):
            depth = _indent(line)
            if line.strip() and (test_depth is None or depth <= test_depth) and line.strip()[0] != ")":
                test_depth = depth if re.match(_TEST, line.strip()) else None
            if test_depth in (None, depth) or re.match(r"\s*(if|unless)\b", line):
                kept.append(line)
        return "\n".join(kept)

    def _skips_of(self, file: str) -> list[bool]:
        """Return for each place that may skip a test whether it does so whatever the variables are."""
        lines = text(self._tree, file).split("\n")
        places = (at for at, line in enumerate(lines) if re.search(_SKIP, line) and not _is_comment(line))
        return [_ignores_variables(lines, at) for at in places]

    def _used_by(self, file: str) -> set[str]:
        """Return the file, its set-up, and whatever those may import."""
        above = upwards(posixpath.dirname(file))
        found = {file, *(join(at, name) for at in above for name in ("conftest.py", "__init__.py"))}
        found.update(path for path in self._harness if posixpath.basename(path) != "conftest.py")
        if file.endswith(".go"):
            names = self._tree.listing(above[0])
            found.update(join(above[0], name) for name in names if name.endswith("_test.go"))
        return set(with_needs(found, self._imported))

    def _imported_by(self, file: str) -> set[str]:
        """Return the files whose names it imports, in whichever directory they are."""
        language, source = language_of(file), text(self._tree, file)
        if language is None:
            named = filter(_is_for_tests, self._files_named(None, re.findall(r"\w+", source)))
            suffix = posixpath.splitext(file)[1]
            return {path for path in named if path.endswith(suffix) and not path.endswith("_test.go")}
        words = set()
        for name, _ in imports_in(file, source):
            if language == "python":
                words.update(name.split("."))
            else:
                last = posixpath.basename(name.rstrip("./")) or "index"
                words.update((last, posixpath.splitext(last)[0]))
        return self._files_named(language, words)

    def _files_named(self, language: str | None, words: Iterable[str]) -> set[str]:
        return {path for word in words for path in self._by_name.get((language, word), ())}
