"""What go compiled only for tests, and which package imports which, from `go list -test -deps`."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, field, json

from git_lot.rules.reports import Footprint
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import is_inside, join
from git_lot.runners.protecting import is_test_directory
from git_lot.runners.reach import ANY_SOURCE, EVERY_TEST, encode
from git_lot.runners.results.helper_packages import Package, Traits, helper_packages
from git_lot.runners.results.reading import in_repository, read_bounded
from git_lot.runners.results.recordings import source

_FAILS_A_TEST = rb"\.(?:Helper|Fail|FailNow)\(\)|\b(?:t|tb)\.(?:Error|Fatal)f?\("
_GENERATED = rb"(?m)^// Code generated .* DO NOT EDIT\.\r?$"
_TEST_TAG = rb"(?i)(?<![\w.])(?:(?:unit_?)?test(?:s|ing|only)?|integration|e2e)(?![\w.])"
_NEVER_TEST_DATA = r"(^|/)go\.(mod|sum)$|^(README|CHANGELOG)[^/]*$"
# With these a test can use a package that it does not import.
_LOADERS = ("os/exec", "plugin", "go/parser", "go/scanner")
_LOADING_WORDS = (b'.go"', b".go`", b"StartProcess", b"ForkExec", b"syscall.Exec", b'import "C"')


class _Module(Struct, rename="pascal"):
    main: bool = False


class _Listed(Struct, rename="pascal"):
    """One package, as `go list` describes it."""

    import_path: str
    dir: str = ""
    name: str = ""
    for_test: str = ""
    module: _Module = field(default_factory=_Module)
    go_files: list[str] = []
    cgo_files: list[str] = []
    embed_files: list[str] = []
    imports: list[str] = []
    test_go_files: list[str] = []
    test_embed_files: list[str] = []
    test_imports: list[str] = []
    x_test_go_files: list[str] = []
    x_test_embed_files: list[str] = []
    x_test_imports: list[str] = []

    @property
    def code(self) -> list[str]:
        return [join(self.dir, name) for name in self.go_files + self.cgo_files + self.embed_files]

    @property
    def tests(self) -> list[str]:
        names = self.test_go_files + self.x_test_go_files + self.test_embed_files + self.x_test_embed_files
        return [join(self.dir, name) for name in names] if self.module.main else []

    @property
    def is_vendored(self) -> bool:
        return not self.module.main and "/vendor/" in f"/{self.dir}"

    @property
    def imports_of_tests(self) -> list[str]:
        return self.test_imports + self.x_test_imports if self.tests else []

    @property
    def embeds_go(self) -> bool:
        names = self.embed_files + self.test_embed_files + self.x_test_embed_files
        return any(name.endswith(".go") for name in names)


FIELDS = ",".join(_Listed.__struct_encode_fields__)


def _listed(path: Path, launch: Launch) -> Iterator[_Listed]:
    for package in json.Decoder(_Listed).decode_lines(read_bounded(path)):
        # A package is listed again for each test binary that needs its own build of it.
        name, _, variant = package.import_path.partition(" ")
        is_copy = variant and package.for_test in (name, name.removesuffix("_test"))
        if not package.dir or is_copy or (name.endswith(".test") and package.name == "main"):
            continue
        package.import_path, package.dir = name, in_repository(launch, package.dir)
        package.imports = [other.partition(" ")[0] for other in package.imports]
        yield package


def _traits(package: _Listed, launch: Launch) -> Traits:
    text = b"\n".join(source(launch, file) for file in package.code if file.endswith(".go"))
    is_internal = "/internal/" in f"/{package.dir}/" or is_test_directory(package.dir)
    fails_tests = "testing" in package.imports or bool(re.search(_FAILS_A_TEST, text))
    return Traits(
        has_code=not package.is_vendored and b"\nfunc " in text,
        is_tested=bool(package.tests),
        is_private=is_internal or not package.module.main,
        is_for_tests=package.is_vendored or fails_tests,
    )


def _helper_files(listed: dict[str, _Listed], launch: Launch) -> set[str]:
    packages = {name: Package(item.dir, item.imports, item.imports_of_tests) for name, item in listed.items()}
    helpers = helper_packages(packages, lambda name: _traits(listed[name], launch))
    # Generated mocks have to follow the interfaces of the code.
    files = (file for name in helpers for file in listed[name].code)
    return {file for file in files if not re.search(_GENERATED, source(launch, file))}


def _is_built_only_for_tests(text: bytes) -> bool:
    """Return True if the file's build constraint needs a tag such as `test`."""
    header = text.partition(b"\npackage ")[0].removeprefix(b"\xef\xbb\xbf")
    constraint = re.search(rb"(?m)^//go:build (.*)", header)
    if not constraint or re.search(rb"\|\||\(", constraint[1]):
        return False
    return any(re.fullmatch(_TEST_TAG, term.strip()) for term in constraint[1].split(b"&&"))


def _loads_more(files: list[str], launch: Launch) -> bool:
    """Return True if these files may use Go source in another way than by importing it."""
    checkout = os.path.realpath(launch.checkout)
    if any(os.path.realpath(f"{checkout}/{file}") != f"{checkout}/{file}" for file in files):
        return True
    texts = (source(launch, file) for file in files if file.endswith(".go"))
    return any(word in text for text in texts for word in _LOADING_WORDS)


def _reach(packages: list[_Listed], launch: Launch) -> str:
    """Return the record of reach. `go/reach.py` explains its nodes."""
    # Two modules may each have a package of one name.
    uses: dict[str, set[str]] = defaultdict(set)
    tests = []
    for package in packages:
        name, code, of_tests = f"import {package.import_path}", f"code {package.dir}", f"tests {package.dir}"
        imports = {f"import {other}" for other in package.imports}
        if package.import_path.startswith("github.com/stretchr/testify/"):  # It calls handlers, not servers.
            imports -= {"import net/http", "import net/http/httptest"}
        if not is_inside(package.dir):
            uses[name] |= imports
            continue
        files = [file for file in package.tests if file.endswith("_test.go")]
        tests += files
        uses[name].add(code)
        uses[code] |= imports
        uses[of_tests].update([code], (f"import {other}" for other in package.imports_of_tests))
        uses.update((file, {of_tests}) for file in files)
        if package.is_vendored:
            continue
        if package.embeds_go or _loads_more(package.code, launch):
            uses[code].add(ANY_SOURCE)
        if _loads_more(package.tests, launch):
            uses[of_tests].add(ANY_SOURCE)
        generated = (file for file in package.code + package.tests if b"DO NOT EDIT" in source(launch, file))
        uses[code].update(f"generated {file}" for file in generated)
    imported = {node for used in uses.values() for node in used if node.startswith("import ")}
    not_found = imported - uses.keys() - {"import C"}
    for name in not_found.union(f"import {loader}" for loader in _LOADERS):
        uses[name].add(ANY_SOURCE)
    if launch.gate.build or launch.result_files("go", "more"):
        uses[EVERY_TEST].add(ANY_SOURCE)
    return encode(tests, uses)


def observe(launch: Launch) -> Footprint:
    listings = launch.result_files("go", "packages")
    everything = [package for path in listings for package in _listed(path, launch)]
    listed = {package.import_path: package for package in everything if is_inside(package.dir)}
    code = {file for package in listed.values() for file in package.code}
    tests = {file for package in listed.values() for file in package.tests} - code
    tests |= _helper_files(listed, launch)
    if any(re.search(_TEST_TAG, read_bounded(path)) for path in launch.result_files("go", "flags")):
        tests |= {file for file in code if _is_built_only_for_tests(source(launch, file))}
    return Footprint(
        tests=tuple(sorted(file for file in tests if not re.search(_NEVER_TEST_DATA, file))),
        is_complete=len(listings) == len(launch.result_files("go", "cwd")),
        reach={"go": _reach(everything, launch)} if listed else {},
    )
