"""What Maven and Gradle share."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from git_lot.rules.patterns import below
from git_lot.rules.protection import ProtectedPart
from git_lot.rules.reports import Case, Footprint, Report
from git_lot.rules.trees import EXECUTABLE, Tree
from git_lot.runners.jvm import events
from git_lot.runners.jvm.events import SOURCES, classes_in
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import join, upwards
from git_lot.runners.protecting import around
from git_lot.runners.results.following import follow_lines
from git_lot.runners.runner import AddsFailingTests, Call, Feature, Follows, Observes, Runner

INJECTED = Path(__file__).with_name("injected")
NOT_CODE = "!**/src/main/**"  # a plugin or a template holds build files as its code
VERSION_PROPERTY = rb"(?i)[\w.-]*(version\w*\s*=|\s*=\s*\d+\.\d|Url=https|Sha256Sum=)"
# By what a file imports: the annotation of a test, and the class with the assertions.
FRAMEWORKS = {
    "org.junit.jupiter.": ("@org.junit.jupiter.api.Test", "org.junit.jupiter.api.Assertions"),
    "org.testng.": ("@org.testng.annotations.Test", "org.testng.Assert"),
    "org.junit.": ("@org.junit.Test", "org.junit.Assert"),
    "junit.framework.": ("", "junit.framework.TestCase"),
}


def wrapper(tree: Tree, directory: str, name: str) -> str | None:
    """Return the command for the project's own `mvnw` or `gradlew`, or None if it has none."""
    for depth, at in enumerate(upwards(directory)):
        entry = tree.entry(join(at, name))
        if entry and entry.mode == EXECUTABLE:
            return ("../" * depth or "./") + name
    return None


def junit_settings(directory: str) -> tuple[str, ...]:
    """Return patterns for the files in which JUnit finds extensions that no test names."""
    names = ("junit-platform.properties", "META-INF/services/org.junit.*", "META-INF/services/org.testng.*")
    return below(directory, (f"**/src/test/**/{name}" for name in names))


def _split_properties(data: bytes) -> tuple[list[bytes], list[bytes]]:
    lines = [line.strip() for line in re.sub(rb"\\\r?\n\s*", b"", data).splitlines()]
    settings = [line for line in lines if line and not line.startswith((b"#", b"!"))]
    versions = [line for line in settings if re.match(VERSION_PROPERTY, line)]
    return [line for line in settings if line not in versions], versions


def _restore_properties(base: bytes, candidate: bytes) -> bytes:
    return b"".join(line + b"\n" for line in _split_properties(base)[0] + _split_properties(candidate)[1])


def all_but_versions(directory: str, *names: str) -> ProtectedPart:
    """Return the part of these `.properties` files that is protected: all settings but versions."""
    return ProtectedPart((*around(directory, names), NOT_CODE), _split_properties, _restore_properties)


def class_and_method(case: Case) -> tuple[str, str]:
    """Return the test's class and method. The method is empty if the test is reported by a title."""
    class_name, _, name = case.id.partition("::")
    method = re.match(r"\w+(?=[({\[]|$)", name)
    return class_name, method[0] if method else ""


class JvmRunner(Runner, Follows, Observes, AddsFailingTests):
    name: str
    features = Feature.IGNORES_FAILURES

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        launch.env["GIT_LOT_JVM_RESULTS"] = str(launch.results)
        launch.env["GIT_LOT_JVM_IGNORES_FAILURES"] = "yes" if launch.task.ignores_failures else ""
        launch.env.pop("GIT_LOT_JVM_CLASSES", None)
        files = [selection.file for selection in launch.task.only]
        if files and all(file.endswith(SOURCES) for file in files):
            classes = {name for file in files for name in classes_in(launch, file)}
            launch.env["GIT_LOT_JVM_CLASSES"] = ",".join(sorted(classes))

    def with_failing_tests(self, path: str, content: bytes, word: str) -> bytes | None:
        code = content.decode("latin-1")
        imports = "\n".join(re.findall(r"(?m)^\s*import\s.*", code))
        framework = next((found for package, found in FRAMEWORKS.items() if package in imports), None)
        own_class = re.escape(Path(path).stem)
        opening = re.search(rf"(?m)^(?:[\w@][^\n/\"]*\s)?class\s+{own_class}\b[^{{]*\{{", code)
        if not (path.endswith(".java") and framework and opening):
            return None
        annotation, assertions = framework
        failures = {
            "assertion": 'throw new AssertionError("must fail");',
            "exception": 'throw new IllegalStateException("must fail");',
            "equals": f"{assertions}.assertEquals(1, 2);",
            "truth": f"{assertions}.assertTrue(false);",
        }
        tests = "".join(
            f"\n    {annotation} public void test_{word}_{name}() {{ {body} }}\n"
            for name, body in failures.items()
        )
        return content[: opening.end()] + tests.encode() + content[opening.end() :]

    def read(self, launch: Launch, log: Path) -> list[Report]:
        return [build.report(self.name) for build in events.builds_of(self.name, launch)]

    def follow(self, launch: Launch) -> Callable[[], Sequence[Case]]:
        return follow_lines(launch, self.name, "events", lambda path: events.Build(launch).take)

    def observe(self, launch: Launch) -> Footprint:
        return events.observe(self.name, launch)
