"""The programs that a run started, and what its scripts and sources say about sizes and times."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from git_lot.gates.environments.borrowed import environment_kinds
from git_lot.gates.environments.files import names_in
from git_lot.gates.reads import makefiles
from git_lot.gates.reads.known_programs import KNOWN, LINKERS, SHELLS, TOOLS, program_name
from git_lot.runners.launch import Launch

TEXT_BYTES = 5_000_000
_SCRIPT_OR_SOURCE = re.compile(r"(^|/)[^./]+$|\.(sh|bash|go|rs)$")
_ABSOLUTE_PROGRAM = re.compile(r"(?<![\w.)}/])/[\w./-]*bin/[\w.+-]+")
_COMPARES_TIMES = re.compile(r"""[\s"'](-nt|-ot)[\s"']|(\[|test) +-N """)
_DROPS_HOOKS = re.compile(
    r"\benv +(-[iu]?|--ignore-environment|--unset)\s|\bunset\b.*(PATH|NODE_OPTIONS)"
    r"|\b(python|pypy)[\d.]*( +-\w+)* +-[a-zA-Z]*[EIS]"
    r"""|(?<![\w$])PATH *[:?]?=(?!.*PATH)|\bPATH *[:?]?=(.*[:"' ])?(/usr)?/bin:.*PATH"""
)
# Vitest's pool of workers counts the cores so.
_COUNTS_LINES = re.compile(r"(?m)\| *wc +-l *(?=$|[|;&)`])")
_COPIES = re.compile(r"\bcat\b[^|\n]*>")
_FINDS_BY_STATUS = re.compile(r"""[\s"']-(size|[acm]?newer\w*|[acmB](time|min)|f?printf|f?ls|used)\b""")
_ASKS_RUST_FOR_STATUS = re.compile(
    r"metadata\s*\(|Metadata::|\b[lf]?stat(at|x|64)?\s*\(|(fs|io)::copy|SeekFrom::End"
)


class Unobserved(Exception):
    """The run may have used the tree in a way that we can't see. The message says how."""


def may_be_run(path: str) -> bool:
    """Whether a file that is not executable may be a script, a makefile or a source of Go or Rust."""
    return bool(_SCRIPT_OR_SOURCE.search(path) or makefiles.NAME.search(path))


class Programs:
    def __init__(self, launch: Launch, path: Iterable[str]) -> None:
        """`path` is the gate's PATH, whose folders must still be in place."""
        self._launch = launch
        self.folders = [self._as_we_see(entry) for entry in path]
        self.names: set[str] = set()  # a script counts as its interpreter
        self.commands: list[str] = []  # command lines, and the text of shell scripts and makefiles
        self.makefiles: dict[str, str] = {}
        self.sources: dict[str, str] = {}  # of Go and Rust
        # What each of the project's own programs counts as.
        self._own = {
            name: self._counts_as(str(folder / name))
            for folder in reversed(self.folders)
            if folder.is_relative_to(launch.root) or folder.is_relative_to(launch.checkout)
            for name in names_in(folder)
            if os.path.isfile(folder / name) and os.access(folder / name, os.X_OK)
        }

    def _as_we_see(self, path: str) -> Path:
        launch = self._launch
        seen = launch.root / launch.gate.cwd / path
        if seen.is_relative_to(launch.root) and (launch.checkout / seen.relative_to(launch.root)).exists():
            return launch.checkout / seen.relative_to(launch.root)
        return seen

    def _counts_as(self, word: str) -> str:
        """The name of a program, or of a script's interpreter."""
        name = program_name(word)
        if name in KNOWN or name in LINKERS:
            return name
        found = word if "/" in word else shutil.which(word, path=os.pathsep.join(map(str, self.folders)))
        if found is None:
            return "false"
        file = self._as_we_see(found)
        with file.open("rb") as program:
            start = program.read(1024).decode(errors="replace")
        if not start.startswith("#!"):
            return name
        interpreter = _interpreter_in(start)
        if interpreter not in SHELLS:
            return interpreter
        if "'''exec'" in start:  # as pip writes it where the path to Python is long
            return "python"
        # pnpm and version managers put a script before each tool of node and Python.
        if "node_modules" in file.parts or len(environment_kinds(name)) == 1:
            return interpreter
        if file.is_relative_to(self._launch.checkout) or file.is_relative_to(self._launch.env["TMPDIR"]):
            self.commands.append(file.read_text(errors="replace"))
            return interpreter
        return name  # An installed script may start anything, by a path that it works out.

    def add_program(self, word: str) -> str:
        """Note a program that ran, by its path or its name on PATH. Returns what it counts as."""
        self.names.add(name := self._counts_as(word))
        return name

    def add_file(self, path: str, content: bytes | None, *, is_executable: bool) -> None:
        """Note a file of the tree that was read, and may have been run. It has no content if it is too large."""
        if content is None or b"\0" in content or content.startswith(b"version https://git-lfs"):
            if is_executable or path.endswith((".go", ".rs")):
                raise Unobserved(f"it may have run '{path}'")
            return
        text = content.decode(errors="replace")
        if path.endswith((".go", ".rs")):
            self.sources[path] = text
            return
        if makefiles.NAME.search(path):
            self.makefiles[path] = text
        interpreter = _interpreter_in(text) if text.startswith("#!") else ""
        if interpreter in SHELLS or (may_be_run(path) and interpreter in ("", "make")):
            self.commands.append(text)
        elif is_executable and interpreter:
            self.commands.append(text.partition("\n")[0])
            if interpreter not in KNOWN:
                raise Unobserved(f"it may have run '{path}'")

    def add_named_programs(self, *, anywhere_on_path: bool) -> None:
        """Take as run what the commands name, if it can be started without a search that we see.

        That goes for absolute paths, and for the project's own programs, which uv and npm put first on PATH.
        """
        text = re.sub(r"(?m)^\s*#(?!!).*", "", "\n".join(self.commands))
        words = set(re.findall(r"[\w.+-]+", text))
        self.names.update(self._own[word] for word in words & self._own.keys())
        for folder in self.folders if anywhere_on_path else ():
            for name in words.intersection(names_in(folder)):
                self.add_program(name)
        for file in set(_ABSOLUTE_PROGRAM.findall("\n".join([text, *self.sources.values()]))):
            if os.path.isfile(file):
                self.add_program(file)

    def check(self, *, knows_copies: bool) -> None:
        """Raise `Unobserved` unless we know of every size and time that they may have asked for.

        `knows_copies` is false if the file system can copy a file without reading it.
        """
        commands, sources = "\n".join(self.commands), _joined(self.sources, "")
        unknown = self.names - KNOWN - (LINKERS if self.names & {"cargo", "go"} else set())
        unknown -= {"wc"} if _only_counts_lines(f"{commands}\n{sources}") else set()
        if unknown:
            raise Unobserved(f"it ran '{min(unknown)}'")
        if self.names.isdisjoint(TOOLS):
            raise Unobserved("it ran no test runner or linter that we know")
        if "make" in self.names and not self.makefiles:
            raise Unobserved("make read no makefile that we know")
        found = _COMPARES_TIMES.search(commands + sources) or _DROPS_HOOKS.search(commands)
        for variable, is_restored in self._restored_variables().items():
            if not is_restored:
                found = found or re.search(rf"\b{variable} *[:?]?=(?!\S*{variable})", commands)
        if not knows_copies:
            found = found or _COPIES.search(commands)
        if "find" in self.names:
            found = found or _FINDS_BY_STATUS.search(commands + sources)
        if "cargo" in self.names:
            found = found or _ASKS_RUST_FOR_STATUS.search(_joined(self.sources, ".rs"))
        if found:
            raise Unobserved(f"it has '{found[0].strip()}' in a command or source")

    def _restored_variables(self) -> dict[str, bool]:
        """Those that load our hooks, and whether a shim or a virtualenv does so after a script has reset one."""
        shims = self._launch.scratch / "shims"
        has_python_shim = any(shims.glob("python*"))
        return {
            "PYTHONPATH": has_python_shim or "VIRTUAL_ENV" in self._launch.env,
            "NODE_OPTIONS": (shims / "node").exists(),
        }


def _only_counts_lines(text: str) -> bool:
    """Whether it uses `wc`, and only on a pipe, which has no size to go by."""
    rest, uses = _COUNTS_LINES.subn("", text)
    return bool(uses) and not re.search(r"\bwc\b", rest)


def _joined(sources: Mapping[str, str], ending: str) -> str:
    return "\n".join(text for path, text in sources.items() if path.endswith(ending))


def _interpreter_in(script: str) -> str:
    words = [program_name(word) for word in script[2:].partition("\n")[0].split() if not word.startswith("-")]
    return next((word for word in words if word != "env"), "sh")
