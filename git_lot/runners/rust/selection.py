"""The targets and name filters with which cargo runs the tests of some files."""

import posixpath
from typing import NamedTuple

from git_lot.rules.reports import Selection
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import join, lookup, parsed, upwards
from git_lot.runners.results.recordings import source
from git_lot.runners.rust.source import has_examples, names_of_tests


class Narrowing(NamedTuple):
    targets: list[str]  # options of `cargo test`; empty for all
    filters: list[str]  # parts of tests' names; empty for all


def _targets(launch: Launch, file: str) -> list[str]:
    """Those that may hold the file, to go by its place; none if that does not tell."""
    manifests = ((at, source(launch, join(at, "Cargo.toml"))) for at in upwards(posixpath.dirname(file)))
    package, data = next(((at, data) for at, data in manifests if data), ("", b""))
    manifest, path = parsed("Cargo.toml", data), posixpath.relpath(file, package or ".")
    declared = {
        join("", target["path"]): target.get("name")
        for target in manifest.get("test", ())
        if "path" in target
    }
    if path in declared:
        return [f"--test={declared[path]}"]
    targets = [
        f"--test={name}" for root, name in declared.items() if posixpath.dirname(root) in upwards(path)
    ]
    match path.split("/"):
        case ["src", *_]:
            has_library = "lib" in manifest or source(launch, join(package, "src/lib.rs"))
            targets += ["--lib", "--bins"] if has_library else ["--bins"]
        case ["tests", name, *_] if lookup(manifest, ("package", "autotests")) is not False:
            targets.append(f"--test={name.removesuffix('.rs')}")
    return targets


def _narrowing(launch: Launch, selection: Selection) -> Narrowing:
    text = source(launch, selection.file) if selection.file.endswith(".rs") else b""
    try:
        tests = names_of_tests(text)
        if selection.names and all(any(name in test for test in tests) for name in selection.names):
            return Narrowing(_targets(launch, selection.file), list(selection.names))
        # A file without tests may serve any target, and cargo can't run doc-tests beside chosen targets.
        if tests and not has_examples(text):
            return Narrowing(_targets(launch, selection.file), [])
    except (ValueError, TypeError):
        pass  # cargo will say what is wrong with the file
    return Narrowing([], [])


def narrowing(launch: Launch) -> Narrowing:
    each = [_narrowing(launch, selection) for selection in launch.task.only]

    def united(lists: list[list[str]]) -> list[str]:
        return sorted({word for words in lists for word in words}) if all(lists) else []

    return Narrowing(united([item.targets for item in each]), united([item.filters for item in each]))
