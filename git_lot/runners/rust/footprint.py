"""What cargo compiled only for tests, from its JSON messages and from rustc's lists of what each crate read.

It misses vendored crates, tests that `build.rs` writes, a macro's tables in another file, and dev-dependencies that
are redirected through `workspace.dependencies`.
"""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from msgspec import Struct, json

from git_lot.rules.reports import Footprint
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import Table, is_inside, join, lookup
from git_lot.runners.protecting import is_named_for_tests
from git_lot.runners.reach import ANY_SOURCE, encode
from git_lot.runners.results.helper_packages import Package, Traits, helper_packages
from git_lot.runners.results.reading import in_repository, read_bounded
from git_lot.runners.results.recordings import source
from git_lot.runners.rust.manifest import dependency_tables, manifest_in
from git_lot.runners.rust.modules import crate_files
from git_lot.runners.rust.output import BuiltTarget, Message

# Tests read these to see that they agree with the code, so they must move with it.
_NEVER_TEST_DATA = r"(^|/)Cargo\.(toml|lock)$|^(README|CHANGELOG)[^/]*$"
_INCLUDED_AS_DOCS = (
    rb'(?:doc\s*=\s*include_str|doctest)\s*!\s*\(([^\]]*?)"([^"]+)"\s*(?:,\s*\w*\s*)?\)+\s*[\];]'
)
# With these a crate can use source that rustc did not read for it.
_LOADING_WORDS = (b"Command", b"cargo_bin", b"cmd!", b"trycmd", b'.rs"', b"read_dir", b"WalkDir", b"glob(")


class _Crate(Struct):
    """One target of a package in the tree. cargo may build it twice: for its own tests, and for use."""

    root: str
    package: str
    target: BuiltTarget
    read_for_tests: set[str] = set()
    read_for_use: set[str] = set()

    @property
    def is_test(self) -> bool:
        return self.target.kind == ["test"]

    @property
    def files(self) -> set[str]:
        return {self.root} | self.read_for_tests | self.read_for_use


def _files_read(message: Message, launch: Launch) -> set[str]:
    """Return the files in the dep-info beside the artifact. A program that is built for use has none there."""
    artifact = launch.checkout / in_repository(launch, message.filenames[0])
    stem = artifact.stem.removeprefix("lib") if artifact.suffix else artifact.name
    try:
        text = os.fsdecode(read_bounded(artifact.with_name(f"{stem}.d")))
    except ValueError:
        return set()
    paths = [path.replace("\\ ", " ") for path in re.findall(r"(?m)^(?!# )(.+):$", text)]
    # They are relative to where rustc ran, and the crate's root comes first.
    directory = message.target.src_path.removesuffix(paths[0]) if paths else ""
    return set(filter(is_inside, (in_repository(launch, join(directory, path)) for path in paths)))


def _crates(messages: list[Message], launch: Launch) -> list[_Crate]:
    crates: dict[tuple[str, ...], _Crate] = {}
    for message in messages:
        root = in_repository(launch, posixpath.normpath(message.target.src_path))
        if "path+file:" not in message.package_id or not message.filenames or not is_inside(root):
            continue
        package = posixpath.dirname(in_repository(launch, message.manifest_path))
        crate = crates.setdefault((root, *message.target.kind), _Crate(root, package, message.target))
        read = crate.read_for_tests if message.profile.test else crate.read_for_use
        read.update(_files_read(message, launch))
    return list(crates.values())


def _borrowed_code(crate: _Crate) -> set[str]:
    """Return what a test target takes from a `src` directory by `#[path]` or `include!`, in order to test it."""
    own = posixpath.join(posixpath.dirname(crate.root), "")
    outside = (file for file in crate.files if not file.startswith(own) and "/src/" in f"/{file}")
    return {file for file in outside if not is_named_for_tests(f"/{file}".rpartition("/src/")[2])}


def _code_and_tests(crate: _Crate, launch: Launch) -> tuple[set[str], set[str]]:
    if crate.is_test:
        return set(), crate.files - _borrowed_code(crate)
    if crate.files == crate.read_for_use:
        return crate.files, set()
    # The difference between the builds is not enough: `cfg(any(test, feature = "x"))` marks code.
    named_by_code, named_by_tests = crate_files(crate.root, crate.package, partial(source, launch))
    tests = crate.read_for_tests if crate.read_for_use else crate.read_for_tests & named_by_tests
    return named_by_code | crate.read_for_use, tests


def _test_files(crates: list[_Crate], launch: Launch) -> set[str]:
    parts = [_code_and_tests(crate, launch) for crate in crates]
    files = set().union(*(tests for _, tests in parts)).difference(*(code for code, _ in parts))
    return {file for file in files if not re.search(_NEVER_TEST_DATA, file)}


def _dependencies(manifest: Table, *kinds: str) -> list[str]:
    tables = dependency_tables(manifest, *kinds).values()
    return [lookup(entry, ("package",)) or name for table in tables for name, entry in table.items()]


def _traits(crates: list[_Crate], launch: Launch) -> Traits:
    """Return the traits of the package that has these crates."""
    files = {file for crate in crates if not crate.is_test for file in crate.files}
    text = b"\n".join(source(launch, file) for file in files)
    holds_tests = any(crate.is_test for crate in crates) or bool(re.search(rb"test\]|//[/!] ```", text))
    # A crate of macros is commonly tested from the crate that it belongs to.
    is_macro = any(crate.target.kind == ["proc-macro"] for crate in crates)
    only_checks = not holds_tests and bool(re.search(rb"\b(?:assert\w*|panic)!", text))
    is_unpublished = lookup(manifest_in(launch, crates[0].package), ("package", "publish")) is False
    return Traits(
        has_code=bool(re.search(rb"\b(?:fn|macro_rules!) ", text.partition(b"#[cfg(test)]\nmod tests {")[0])),
        is_tested=holds_tests and any(crate.read_for_tests for crate in crates),
        is_private=not is_macro and (only_checks or is_unpublished),
    )


def _helper_files(crates: list[_Crate], launch: Launch) -> set[str]:
    """Return the source of the path dev-dependencies that only serve tests."""
    by_directory: dict[str, list[_Crate]] = defaultdict(list)
    for crate in crates:
        by_directory[crate.package].append(crate)
    if len(by_directory) < 2:
        return set()
    packages = {}
    for directory in by_directory:
        manifest = manifest_in(launch, directory)
        name = lookup(manifest, ("package", "name"))
        imports = _dependencies(manifest, "dependencies", "build-dependencies")
        packages[name] = Package(directory, imports, _dependencies(manifest, "dev-dependencies"))
    names = helper_packages(packages, lambda name: _traits(by_directory[packages[name].directory], launch))
    helpers = {packages[name].directory for name in names}
    shared = {file for crate in crates if crate.package not in helpers for file in crate.files}
    return {file for crate in crates if crate.package in helpers for file in crate.read_for_use} - shared


def _included_docs(crate: _Crate, launch: Launch) -> Iterator[str]:
    """Yield the files that the crate includes as docs. Neither rustdoc nor, under `cfg(doctest)`, rustc lists them."""
    for file in crate.files:
        text = source(launch, file) if file.endswith(".rs") else b""
        for before, path in re.findall(_INCLUDED_AS_DOCS, text) if b"doc" in text and b"!(" in text else ():
            if path == b"CARGO_PKG_README":
                path = b"README.md"
            start = crate.package if b"env" in before else posixpath.dirname(file)
            yield join(start, os.fsdecode(path).lstrip("/"))


def _docs(crates: list[_Crate], launch: Launch) -> set[str]:
    docs = {file for crate in crates if crate.target.doctest for file in _included_docs(crate, launch)}
    code = {file for crate in crates for file in crate.files if file.endswith(".rs")}
    return {file for file in docs - code if source(launch, file)}


def _reach(crates: list[_Crate], launch: Launch) -> str:
    """Return the record of reach, whose tests are the test programs' root files.

    It is empty if the code may use a test's source.
    """

    def loads_more(crate: _Crate) -> bool:
        texts = (source(launch, file) for file in crate.files)
        is_linked = any((launch.checkout / file).is_symlink() for file in crate.files)
        return is_linked or any(word in text for text in texts for word in _LOADING_WORDS)

    programs, code = ([crate for crate in crates if crate.is_test == wanted] for wanted in (True, False))
    if not programs or launch.gate.build or any(map(loads_more, code)):
        return ""
    shared = set().union(*(crate.files for crate in code))
    uses: dict[str, set[str]] = defaultdict(set)
    for crate in programs:
        uses[crate.root].update(f"source {file}" for file in crate.files - shared if file.endswith(".rs"))
        if loads_more(crate):
            uses[crate.root].add(ANY_SOURCE)
    return encode(uses, uses)


def observe(runner: str, launch: Launch) -> Footprint:
    decoder, calls = json.Decoder(Message), launch.result_files("cargo", "cwd")
    builds = [decoder.decode_lines(read_bounded(call.with_suffix(".built"))) for call in calls]
    crates = _crates([message for build in builds for message in build], launch)
    included = _helper_files(crates, launch) | _docs(crates, launch)
    return Footprint(
        tests=tuple(sorted(_test_files(crates, launch) - included)),
        code_with_tests=tuple(sorted(included)),
        is_complete=all(build and build[-1].success for build in builds),
        reach={runner: _reach(crates, launch)},
    )
