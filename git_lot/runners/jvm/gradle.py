"""Gradle, through an init script that a `java` shim adds to its arguments.

A recipe that sets its own JAVA_HOME misses the shim. A test that passes only on a retry counts as failed.
"""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import below
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case
from git_lot.rules.trees import Tree
from git_lot.runners.jvm import base, maven
from git_lot.runners.jvm.events import SOURCES, USUAL_TESTS
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import is_directory, join, text, upwards
from git_lot.runners.protecting import around, lazy_part
from git_lot.runners.runner import Call, Detects, Repeats

BUILD_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
BUILD_LOGIC = ("buildSrc", "build-logic", "gradle")
TESTING_TASK = r"(.*:)?(check|build|test|test\w*UnitTest|(?!compile|checkstyle|clean|pmd|spotbugs)\w+Test)"


def _jdk_with_shim(launch: Launch, jdk: Path, body: str) -> Path:
    """Return a new JAVA_HOME with links to all that the JDK has, and a shim for `java`."""
    home = launch.scratch / "jdk"
    (home / "bin").mkdir(parents=True)
    for path in (*jdk.glob("*"), *jdk.glob("bin/*")):
        if path.name not in ("bin", "java"):
            (home / path.relative_to(jdk)).symlink_to(path)
    shim = home / "bin/java"
    shim.write_text(f"#!/bin/sh\nJAVA_HOME={shlex.quote(str(jdk))}\nreal=$JAVA_HOME/bin/java\n{body}")
    shim.chmod(0o755)
    return home


class Gradle(base.JvmRunner, Detects, Repeats):
    name = "gradle"

    def recognises(self, call: Call) -> bool:
        excluded = call.values("-x", "--exclude-task")
        tasks = {word for word in call.args if re.fullmatch(TESTING_TASK, word)}.difference(excluded)
        if "test" in excluded or "check" in excluded:
            tasks -= {"build", "check"}
        return bool(tasks)

    def detect(self, tree: Tree, directory: str) -> Gate | None:
        scripts = "".join(text(tree, join(directory, name)) for name in BUILD_FILES)
        names_tests = re.search(r"\b(test|include\b)", scripts)
        has_tests = names_tests or is_directory(tree, join(directory, "src/test"))
        if not scripts or not has_tests or maven.RUNNER.detect(tree, directory):
            return None
        return Gate((base.wrapper(tree, directory, "gradlew") or "gradle", "test"))

    def protect(self, tree: Tree, call: Call) -> Protection:
        logic = [f"/{name}/**/*{ending}" for name in BUILD_LOGIC for ending in (*SOURCES, ".gradle", ".kts")]
        scripts = (
            *around(call.cwd, ("*.gradle", "*.gradle.kts")),
            base.NOT_CODE,
            *(pattern for at in upwards(call.cwd) for pattern in below(at, logic)),
        )
        return Protection(
            tests=below(call.cwd, USUAL_TESTS),
            harness=around(call.cwd, ("**/gradle/wrapper/*.jar",)) + base.junit_settings(call.cwd),
            partial=(
                lazy_part("jvm.gradle_script", scripts),
                base.all_but_versions(call.cwd, "gradle.properties", "**/gradle/wrapper/*.properties"),
            ),
        )

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        super().instrument(launch, calls)
        init_script = launch.scratch / "git-lot.init.gradle"
        init_script.write_bytes((base.INJECTED / init_script.name).read_bytes())
        body = f"init_script={shlex.quote(str(init_script))}\n{(base.INJECTED / 'gradle.sh').read_text()}"
        if jdk := launch.env.get("JAVA_HOME"):
            launch.env["JAVA_HOME"] = str(_jdk_with_shim(launch, Path(jdk), body))
        else:
            launch.add_shim("java", body)

    def arguments_for(self, case: Case, call: Call) -> tuple[str, ...]:
        # `--tests` belongs to the task before it. Projects that lack the test fail, so the build must go on.
        task = () if call.args and re.fullmatch(r"(?i).*test", call.args[-1]) else ("test",)
        return (*task, "--tests", ".".join(filter(None, base.class_and_method(case))), "--continue")


RUNNER = Gradle()
