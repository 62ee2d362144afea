"""The targets and name filters with which cargo runs the tests of some files."""

import posixpath

from git_lot.rules.reports import Selection
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import join, lookup, upwards
from git_lot.runners.results.recordings import source
from git_lot.runners.rust.manifest import manifest_in
from git_lot.runners.rust.source import has_examples, names_of_tests


def _targets(launch: Launch, file: str) -> list[str]:
    """Return the options for the targets that may hold the file, to go by its place; none if that does not tell."""
    package = next((at for at in upwards(posixpath.dirname(file)) if manifest_in(launch, at)), "")
    manifest, path = manifest_in(launch, package), posixpath.relpath(file, package or ".")
    declared = {
        join("", test["path"]): test.get("name") for test in manifest.get("test", ()) if "path" in test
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


def _narrowing(launch: Launch, selection: Selection) -> tuple[list[str], list[str]]:
    text = source(launch, selection.file) if selection.file.endswith(".rs") else b""
    try:
        tests = names_of_tests(text)
        if selection.names and all(any(name in test for test in tests) for name in selection.names):
            return _targets(launch, selection.file), list(selection.names)
        # A file without tests may serve any target, and cargo can't run doc-tests beside chosen targets.
        if tests and not has_examples(text):
            return _targets(launch, selection.file), []
    except (ValueError, TypeError):
        pass  # cargo will say what is wrong with the file
    return [], []


def _united(lists: list[list[str]]) -> list[str]:
    return sorted({word for words in lists for word in words}) if all(lists) else []


def targets_and_filters(launch: Launch) -> tuple[list[str], list[str]]:
    """Return the options of `cargo test` and the parts of tests' names for the task. An empty list means all."""
    each = [_narrowing(launch, selection) for selection in launch.task.only]
    return _united([targets for targets, _ in each]), _united([filters for _, filters in each])
