"""The programs that a run may have started, and what its commands say about sizes and times.

A shell does not tell what it starts, so each program that its script names counts as run.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from git_lot.runners.environments.borrowed import environment_kinds
from git_lot.runners.environments.files import names_in
from git_lot.runners.launch import Launch
from git_lot.runners.reads.files import Unobserved
from git_lot.runners.reads.known_programs import KNOWN, SHELLS, STARTERS, TOOLS, program_name

# Comments, and plain text that is only printed.
_NO_COMMAND = re.compile(r"(?m)^\s*#(?!!).*|\b(echo|printf)\s[^|;&`(>\n]*(?=$|[;&])")
_ABSOLUTE_PROGRAM = re.compile(r"(?<![\w.)}/])/[\w./-]*bin/[\w.+-]+")
_COMPARES_TIMES = re.compile(r"""[\s"'](-nt|-ot)[\s"']|(\[|test) +-N """)
_DROPS_HOOKS = re.compile(
    r"\benv +(-[iu]?|--ignore-environment|--unset)\s|\bunset\b.*(PATH|NODE_OPTIONS)"
    r"|\b(python|pypy)[\d.]*( +-\w+)* +-[a-zA-Z]*[EIS]|(?<![\w$])PATH=(?!.*PATH)"
)
# Vitest's pool of workers counts the cores so. A pipe has no size to go by.
_COUNTS_LINES = re.compile(r"(?m)\| *wc +-l *(?=$|[|;&)`])")
_COPIES = re.compile(r"\bcat\b[^|\n]*>")
_FINDS_BY_STATUS = re.compile(r"""[\s"']-(size|[acm]?newer\w*|[acmB](time|min)|f?printf|f?ls|used)\b""")


class Programs:
    def __init__(self, launch: Launch, path: Iterable[str]) -> None:
        """Find the project's own programs on `path`, the gate's PATH, whose folders must still be in place."""
        self._launch = launch
        self._folders = [self._as_we_see(entry) for entry in path]
        self.names: set[str] = set()  # a script counts as its interpreter
        self.places: set[str] = set()  # where they were looked for
        self.commands: list[str] = []  # command lines, and the text of shell scripts
        # What each of the project's own programs counts as. Its copy is moved away after the run.
        self._own = {
            name: self._counts_as(str(folder / name))
            for folder in reversed(self._folders)
            if folder.is_relative_to(launch.root) or folder.is_relative_to(launch.checkout)
            for name in names_in(folder)
            if os.path.isfile(folder / name) and os.access(folder / name, os.X_OK)
        }

    @property
    def may_run_scripts(self) -> bool:
        return not self.names.isdisjoint(SHELLS | STARTERS)

    def _as_we_see(self, path: str) -> Path:
        """Return where a path of the gate's lies outside its sandbox."""
        launch = self._launch
        seen = launch.root / launch.gate.cwd / path
        if seen.is_relative_to(launch.root) and (launch.checkout / seen.relative_to(launch.root)).exists():
            return launch.checkout / seen.relative_to(launch.root)
        return seen

    def _counts_as(self, word: str) -> str:
        """Return the name of a program, or of a script's interpreter."""
        name = program_name(word)
        if name in KNOWN:
            return name
        found = word if "/" in word else shutil.which(word, path=os.pathsep.join(map(str, self._folders)))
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
            self._add_script(file.read_text(errors="replace"))
            return interpreter
        return name  # An installed script may start anything, by a path that it works out.

    def _add_program(self, word: str) -> str:
        """Note a program by its path or its name on PATH, and return what it counts as."""
        name = self._own.get(word) or self._counts_as(word)
        self.names.add(name)
        self.places.update([word] if "/" in word else (str(folder / word) for folder in self._folders))
        return name

    def add_command(self, program: str, line: str) -> str:
        """Note a program that ran with this command line, and return what it counts as."""
        name = self._add_program(program)
        if name in SHELLS | STARTERS:
            self._add_script(line)
        else:
            self.commands.append(line)
        return name

    def _add_script(self, script: str) -> None:
        text = _COUNTS_LINES.sub("", _NO_COMMAND.sub("", script))
        if text in self.commands:
            return
        self.commands.append(text)
        words = set(re.findall(r"(?<![\w.+-])\w[\w.+-]*+(?![/=])", text))
        named = words & set(self._own).union(*map(names_in, self._folders))
        for word in (*named, *filter(os.path.isfile, _ABSOLUTE_PROGRAM.findall(text))):
            self._add_program(word)

    def add_file(self, path: str, content: bytes | None, *, is_executable: bool) -> None:
        """Note a file of the tree that a shell may have run. One that is too large has no content."""
        if content is None or b"\0" in content or content.startswith(b"version https://git-lfs"):
            if is_executable:
                raise Unobserved(f"it may have run '{path}'")
            return
        text = content.decode(errors="replace")
        interpreter = _interpreter_in(text) if text.startswith("#!") else ""
        is_named = any(os.path.basename(path) in command for command in self.commands)
        if interpreter in SHELLS or (not interpreter and (is_named or is_executable or "." in path)):
            self._add_script(text)
        elif is_executable:
            self.commands.append(text.partition("\n")[0])
            if interpreter not in KNOWN:
                raise Unobserved(f"it may have run '{path}'")

    def check(self, *, knows_copies: bool) -> None:
        """Raise `Unobserved` unless we know of every size and time that they may have asked for.

        `knows_copies` is false if the file system can copy a file without reading it.
        """
        if unknown := self.names - KNOWN:
            raise Unobserved(f"it may have run '{min(unknown)}'")
        if self.names.isdisjoint(TOOLS):
            raise Unobserved("it ran no test runner or linter that we know")
        commands = "\n".join(self.commands)
        found = _COMPARES_TIMES.search(commands) or _DROPS_HOOKS.search(commands)
        for variable in self._unrestored_variables():
            found = found or re.search(rf"\b{variable}=(?!\S*{variable})", commands)
        if not knows_copies:
            found = found or _COPIES.search(commands)
        if "find" in self.names:
            found = found or _FINDS_BY_STATUS.search(commands)
        if found:
            raise Unobserved(f"it has '{found[0].strip()}' in a command")

    def _unrestored_variables(self) -> Iterator[str]:
        """Yield the variables that load our hooks, unless a shim or a virtualenv does so after one is reset."""
        shims = self._launch.scratch / "shims"
        if not (any(shims.glob("python*")) or "VIRTUAL_ENV" in self._launch.env):
            yield "PYTHONPATH"
        if not (shims / "node").exists():
            yield "NODE_OPTIONS"


def _interpreter_in(script: str) -> str:
    words = [program_name(word) for word in script[2:].partition("\n")[0].split() if not word.startswith("-")]
    return next((word for word in words if word != "env"), "sh")
