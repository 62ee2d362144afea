"""Gradle, through an init script in a Gradle home of the gate's own."""

import re
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import below
from git_lot.rules.protection import ProtectedPart, Protection
from git_lot.rules.trees import Tree
from git_lot.runners import gradle_script, jvm
from git_lot.runners.known import maven
from git_lot.runners.launch import INJECTED, Launch
from git_lot.runners.manifests import is_directory, join, text, upwards
from git_lot.runners.protecting import around
from git_lot.runners.runner import Call, Runner

BUILD_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
BUILD_LOGIC = ("buildSrc", "build-logic", "gradle")
TESTING_TASK = r"(.*:)?(check|build|test|test\w*UnitTest|(?!compile|checkstyle|clean|pmd|spotbugs)\w+Test)"
DOWNLOADS = ("caches", "wrapper", "jdks", "native")
OPTIONS = (
    "-Dorg.gradle.daemon=false",
    # A cached configuration has none of our listeners.
    "-Dorg.gradle.configuration-cache=false",
    "-Dorg.gradle.unsafe.configuration-cache=false",
    # Kotlin's daemon may be the user's, which sees the workspace where the sandbox shows the checkout.
    "-Dorg.gradle.project.kotlin.compiler.execution.strategy=in-process",
)


def detect(tree: Tree, directory: str) -> Gate | None:
    scripts = "".join(text(tree, join(directory, name)) for name in BUILD_FILES)
    has_tests = is_directory(tree, join(directory, "src/test")) or re.search(r"\b(test|include\b)", scripts)
    if not scripts or not has_tests or maven.detect(tree, directory):
        return None
    return Gate((jvm.wrapper(tree, directory, "gradlew") or "gradle", "test"))


def recognises(call: Call) -> bool:
    if call.program not in ("gradle", "gradlew"):
        return False
    excluded = call.values("-x", "--exclude-task")
    tasks = {word for word in call.args if re.fullmatch(TESTING_TASK, word)}.difference(excluded)
    if "test" in excluded or "check" in excluded:
        tasks -= {"build", "check"}
    return bool(tasks)


def protect(tree: Tree, call: Call) -> Protection:
    logic = [f"/{name}/**/*{ending}" for name in BUILD_LOGIC for ending in (*jvm.SOURCES, ".gradle", ".kts")]
    scripts = (
        *around(call.cwd, ("*.gradle", "*.gradle.kts")),
        jvm.NOT_CODE,
        *(pattern for at in upwards(call.cwd) for pattern in below(at, logic)),
    )
    return Protection(
        tests=below(call.cwd, jvm.USUAL_TESTS),
        harness=around(call.cwd, ("**/gradle/wrapper/*.jar",)) + jvm.junit_settings(call.cwd),
        partial=(
            ProtectedPart(scripts, gradle_script.split, gradle_script.restore),
            jvm.all_but_versions(call.cwd, "gradle.properties", "**/gradle/wrapper/*.properties"),
        ),
    )


def _own_home(launch: Launch) -> Path:
    """Links to all that the user's has, but for its daemons: those run outside the sandbox."""
    usual = Path(launch.env.get("HOME") or Path.home(), ".gradle")
    users = Path(launch.env.get("GRADLE_USER_HOME") or usual).absolute()
    for name in DOWNLOADS:
        (users / name).mkdir(parents=True, exist_ok=True)
    home = launch.scratch / "gradle"
    (home / "init.d").mkdir(parents=True)
    for path in (*users.iterdir(), *users.glob("init.d/*")):
        if path.name not in ("daemon", "init.d", ".tmp"):
            (home / path.relative_to(users)).symlink_to(path)
    (home / "init.d/git-lot.gradle").write_bytes((INJECTED / "git-lot.init.gradle").read_bytes())
    return home


def instrument(launch: Launch, calls: Sequence[Call]) -> None:
    jvm.instrument(launch)
    launch.env["GRADLE_USER_HOME"] = str(_own_home(launch))
    launch.env["GRADLE_OPTS"] = f"{launch.env.get('GRADLE_OPTS', '')} {shlex.join(OPTIONS)}"


RUNNER = Runner(
    recognises,
    protect,
    instrument,
    lambda launch, log: jvm.read("gradle", launch),
    detect,
    observe=partial(jvm.observe, "gradle"),
    with_failing_tests=jvm.with_failing_tests,
)
