"""Reading the text of `cargo test`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct, field, json

from git_lot.rules.reports import BAD, Case, Outcome, Report, Unloaded
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import join, upwards
from git_lot.runners.results.failure_places import Place, declared_at, first_own, located, own_file
from git_lot.runners.results.reading import lines_of, merged, read_bounded
from git_lot.runners.results.recordings import Recording, source
from git_lot.runners.rust.manifest import workspace_of
from git_lot.runners.rust.source import names_of_tests

_OUTCOMES = {"ok": Outcome.PASSED, "FAILED": Outcome.FAILED, "ignored": Outcome.SKIPPED}
_TARGET = r" {2,}(?:Running (?:unittests )?(\S+) \(.*?(([^/]+)-[0-9a-f]{16})\)|Doc-tests (\S+))$"
_RESULT = (
    r"test result: \w+\. (\d{1,9}) passed; (\d{1,9}) failed; (\d{1,9}) ignored; (\d{1,9}) measured"
    r"(?:.*finished in (\d{1,9}\.\d+)s)?"
)
_NOT_FAILED = r"test .* \.\.\. (ok|ignored)"
_FRAME = r"(?m)^ +at (.+):(\d{1,9}):\d+$"
_PANIC = r"(?m)^(?:thread .*)?panicked at (.+):(\d{1,9}):(\d{1,9}):\n(?=(assertion)?)"


class BuiltTarget(Struct):
    name: str = ""
    kind: list[str] = []
    src_path: str = ""
    doctest: bool = False


class _Profile(Struct):
    test: bool = False


class Message(Struct):
    """One of the JSON messages of cargo's build."""

    reason: str
    package_id: str = ""
    manifest_path: str = ""
    target: BuiltTarget = field(default_factory=BuiltTarget)
    profile: _Profile = field(default_factory=_Profile)
    filenames: list[str] = []
    executable: str | None = None
    success: bool = False


class _Program(Struct):
    """The test program or doc-tests that cargo is running."""

    name: str = ""
    file: str = ""


class _Block(Struct):
    """The output of one harness, from `running N tests` to its `test result`."""

    planned: int
    lines: list[str] = []
    names: dict[Outcome, list[str]] = {}
    pending: str = ""  # the test whose outcome is yet to come
    is_summing_up: bool = False

    def take(self, line: str) -> tuple[str, Outcome] | None:
        """Note the line, and return the test that it ends, if any."""
        self.lines.append(line)
        self.is_summing_up |= line == "failures:"
        # A test's child process can write between a name and its outcome.
        before, dots, line = line.rpartition(" ... ")
        if dots and "test " in before:
            self.pending = before.partition("test ")[2]
        found = re.search(r"^(ok|FAILED|ignored)|(ok|FAILED)$", line)
        if self.is_summing_up or not (self.pending and found):
            return None
        name, outcome = self.pending.removesuffix(" - should panic"), _OUTCOMES[found[1] or found[2]]
        self.names.setdefault(outcome, []).append(name)
        self.pending = ""
        return name, outcome


def _declaration(name: str, root: str, launch: Launch) -> Place | None:
    """Return the place of the test function `module::name`, in the crate that has this root file."""
    modules, _, function = name.rpartition("::")
    directories = [join(posixpath.dirname(root), at) for at in upwards(modules.replace("::", "/"))[:-1]]
    files = [file for at in directories for file in (f"{at}.rs", f"{at}/mod.rs")]
    return declared_at(launch, [*files, root], rf"\bfn {re.escape(function)}\b")


def failed_case(case: Case, name: str, output: str, launch: Launch, workspace: str) -> Case:
    """Return the case with the kind of its failure and its detail, given the test's name and what it printed."""
    frames = re.findall(_FRAME, output)  # There are some only with RUST_BACKTRACE.
    output = re.sub(r"(?m)^(?:note: .*RUST_BACKTRACE.*|stack backtrace:(?:\n .*)*)\n?", "", output)
    outcome, place, file = Outcome.ERRORED, None, case.file
    if panic := re.search(_PANIC, output):
        place = first_own(launch, [(panic[1], panic[2])], [workspace])
        code = b""
        if place:
            file, output = place.file, f"{output[panic.end() :].strip()}\n{output[: panic.start()].strip()}"
            code = b"".join(source(launch, file).split(b"\n")[place.line - 1 : place.line])
        # `assert!(x, "why")` prints just what `panic!("why")` does.
        if panic[4] or re.match(r"[\w:]*assert\w*!", code.decode(errors="replace")[int(panic[3]) - 1 :]):
            outcome = Outcome.FAILED
    elif "did not panic as expected" in output:
        outcome = Outcome.FAILED
    # A panic in an example has the line of a program that rustdoc made from it.
    if example := re.match(r"(.+?) - .*\(line (\d{1,9})\)", name):
        place = first_own(launch, [(example[1], example[2])], [workspace])
    elif traced := first_own(launch, frames, [*upwards(posixpath.dirname(file))]):
        place = (place or traced)._replace(stack=traced.stack)
    return Case(case.id, outcome, file, located(place or _declaration(name, case.file, launch), output))


def _captured(lines: list[str]) -> dict[str, list[str]]:
    """Return what each failed test printed."""
    captured: dict[str, list[str]] = defaultdict(list)
    test = ""
    for line in lines:
        if line == "failures:" or (line.startswith("---- ") and line.endswith(" stdout ----")):
            test = line[5:-12]
        else:
            captured[test].append(line)
    return captured


def messages_of(recording: Recording) -> list[str]:
    """Return the JSON messages of cargo's build, which the shim keeps apart."""
    path = recording.path.with_suffix(".built")
    return lines_of(read_bounded(path)) if path.exists() else []


def built_tests(lines: list[str], launch: Launch) -> Iterator[tuple[Message, str]]:
    """Yield each of these messages that is about a test program, with the program's root file."""
    for line in lines:
        if '"executable":"' in line and (message := json.decode(line, type=Message)).profile.test:
            yield message, own_file(launch, message.target.src_path)


def build_failure(lines: list[str], launch: Launch, workspace: str) -> Report:
    """Return the report of a run that ended with these errors of the compiler."""
    blamed = re.findall(r"(?m)^error.*\n *--> (.+):(\d{1,9}):\d+$", "\n".join(lines))
    files = sorted({join(workspace, file) for file, _ in blamed})
    unloaded = tuple(item for file in files for item in _unloaded_tests(file, source(launch, file)))
    error = located(first_own(launch, blamed[:1], [workspace]), "\n".join(lines[:12]))
    return Report((), (error,), "cargo could not build the tests", unloaded)


class OutputReader:
    """Reads the output of one `cargo test`, line by line."""

    def __init__(self, recording: Recording, launch: Launch) -> None:
        self._launch = launch
        # By each test program's name, since cargo announces a path from a package that it does not name.
        self._root_files: dict[str, str] = {}
        self._workspace = workspace_of(launch, recording.directories)
        self._target = _Program()
        self._is_silent = False  # as a target with a harness of its own may remain
        self._blocks: list[_Block] = []  # more than one while a test runs tests of its own
        self._build_errors: list[str] = []
        self._reports: list[Report] = []

    def take(self, line: str) -> Sequence[Case]:
        """Return the tests that the line ends. A failed one comes at its target's end, where the harness says why."""
        if self._build_errors:
            self._build_errors.append(line)
        elif line.startswith("running ") and (found := re.fullmatch(r"running (\d{1,9}) tests?", line)):
            self._blocks.append(_Block(int(found[1])))
        elif not self._blocks:
            self._take_from_cargo(line)
        elif found := re.match(_RESULT, line):
            block = self._blocks.pop()
            if not self._blocks:
                return self._end(block, found)
        elif (ended := self._blocks[-1].take(line)) and len(self._blocks) == 1:
            return () if ended[1] is Outcome.FAILED else [self._case(*ended)]
        return ()

    def _take_from_cargo(self, line: str) -> None:
        if found := re.match(_TARGET, line):
            self._target, self._is_silent = self._announced(*found.groups()), True
        elif line.startswith('{"reason":"') and not self._target.name:
            for message, root in built_tests([line], self._launch):
                self._root_files[posixpath.basename(message.executable or "")] = root
        elif "process didn't exit successfully" in line and self._is_silent:
            error = f"'{self._target.name}' failed outside any test: {line.strip()}"
            self._reports.append(Report(errors=(error,)))
        elif not self._target.name and re.match(r"error(\[\w+\])?: ", line):
            self._build_errors.append(line)

    def _announced(self, path: str, program: str, name: str, documented: str) -> _Program:
        if documented:
            return _Program(f"{documented} (doc)")
        return _Program(f"{name} ({path})", self._root_files.get(program, ""))

    def _case(self, name: str, outcome: Outcome) -> Case:
        steady_name = re.sub(r" ?\(line \d+\)", "", name)
        if self._launch.task.lists_only and outcome is Outcome.SKIPPED:
            outcome = Outcome.LISTED  # A listing ignores every test, whatever its marks.
        return Case(f"{self._target.name}::{steady_name}", outcome, self._target.file)

    def _cases(self, block: _Block, totals: list[int]) -> Iterator[Case]:
        captured = _captured(block.lines)
        for outcome, total in zip(_OUTCOMES.values(), totals, strict=False):
            names = block.names.get(outcome, [])
            # Lines beyond the total were printed by a test, before its own.
            for name in names[max(len(names) - total, 0) :]:
                case = self._case(name, outcome)
                if outcome is Outcome.FAILED:
                    output = "\n".join(captured[re.sub(r" - compile(?: fail)?$", "", name)])
                    case = failed_case(case, name, output, self._launch, self._workspace)
                yield case

    def _end(self, block: _Block, result: re.Match[str]) -> list[Case]:
        """Add the block's report, and return its failures."""
        *_, measured = totals = [int(count) for count in result.groups()[:4]]
        cases, target = tuple(self._cases(block, totals)), self._target
        why = f"'{target.name}' was to run {block.planned} tests and reported {len(cases)}"
        if len(cases) + measured == sum(totals) == block.planned:
            why = ""
        if measured and self._launch.task.lists_only:
            why = f"the benchmarks of '{target.name}' can't be listed"
        self._reports.append(Report(cases, (), why, seconds={target.name: float(result[5] or 0)}))
        self._is_silent = False
        return [case for case in cases if case.outcome in BAD]

    def report(self) -> Report:
        if self._build_errors:
            return build_failure(self._build_errors, self._launch, self._workspace)
        reports = list(self._reports)
        for block in self._blocks[:1]:
            said = (line for line in block.lines if line and not re.match(_NOT_FAILED, line))
            why = f"'{self._target.name}' ended before it had finished its tests"
            reports.append(Report(incomplete="\n".join([why, *said])))
        return merged(reports) if reports else Report(incomplete="cargo ran no test harness")


def parse(recording: Recording, launch: Launch) -> Report:
    reader = OutputReader(recording, launch)
    for line in messages_of(recording) + recording.lines:
        reader.take(line)
    return reader.report()


def _unloaded_tests(file: str, text: bytes) -> Iterator[Unloaded]:
    """Yield the file with the names of its tests, if it has any."""
    try:
        if names := names_of_tests(text):
            yield Unloaded(file, tuple(names))
    except ValueError:
        # With a bracket left open, any function may be a test.
        if b"test]" in text:
            yield Unloaded(file, tuple(name.decode() for name in re.findall(rb"\bfn (\w+)", text)))
