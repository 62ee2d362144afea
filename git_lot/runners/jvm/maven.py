"""Maven with Surefire and Failsafe, through an extension that follows the build."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import below
from git_lot.rules.problems import Code, LotError
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case
from git_lot.rules.trees import Tree
from git_lot.runners.jvm import base
from git_lot.runners.jvm.events import USUAL_TESTS
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import is_directory, is_file, join, text
from git_lot.runners.protecting import around, lazy_part
from git_lot.runners.runner import Call, Detects, Repeats

LATER_PHASES = {"package", "integration-test", "verify", "install", "deploy"}
SKIPS_TESTS = r"-D(skipTests|maven\.test\.skip)(=true)?"
# Only to compile against; Maven's own takes its place.
SPY_INTERFACE = """\
package org.apache.maven.eventspy;
public interface EventSpy { interface Context {} }
"""
COMPONENTS = """\
<component-set><components><component>
  <role>org.apache.maven.eventspy.EventSpy</role>
  <role-hint>git-lot</role-hint>
  <implementation>GitLotSpy</implementation>
</component></components></component-set>
"""


def _build_extension(launch: Launch) -> Path:
    """Compile our extension with the gate's own JDK, and return its directory."""
    import subprocess

    java_home = launch.env.get("JAVA_HOME")
    javac = shutil.which("javac", path=os.path.join(java_home, "bin") if java_home else launch.env["PATH"])
    hint = "install a JDK, and point JAVA_HOME at it"
    if not javac:
        raise LotError.of(Code.COMMAND_MISSING, "Maven's tests need 'javac', which is not installed", hint)
    extension, interface = launch.scratch / "maven", launch.scratch / "EventSpy.java"
    (extension / "META-INF/plexus").mkdir(parents=True)
    (extension / "META-INF/plexus/components.xml").write_text(COMPONENTS)
    interface.write_text(SPY_INTERFACE)
    options = ["-J-XX:TieredStopAtLevel=1", "-proc:none", "-source", "8", "-target", "8"]
    command = [javac, *options, "-d", str(extension), str(interface), str(base.INJECTED / "GitLotSpy.java")]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=launch.env, check=False)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise LotError.of(Code.COMMAND_MISSING, f"'{javac}' does not work: {said}", hint)
    shutil.rmtree(extension / "org")
    return extension


class Maven(base.JvmRunner, Detects, Repeats):
    name = "maven"

    def recognises(self, call: Call) -> bool:
        only_builds = any(re.fullmatch(SKIPS_TESTS, word) for word in call.args)
        return call.has("test", "surefire:test") or (call.has(*LATER_PHASES) and not only_builds)

    def detect(self, tree: Tree, directory: str) -> Gate | None:
        pom = text(tree, join(directory, "pom.xml"))
        has_tests = is_directory(tree, join(directory, "src/test")) or re.search("<module>|junit|testng", pom)
        wrapper = base.wrapper(tree, directory, "mvnw")
        # A project that has both builds is tested once.
        prefers_gradle = not wrapper and is_file(tree, join(directory, "gradlew"))
        if not pom or not has_tests or prefers_gradle:
            return None
        return Gate((wrapper or "mvn", "-B", "test"))

    def protect(self, tree: Tree, call: Call) -> Protection:
        settings = ("**/.mvn/*.config", "**/.mvn/*.xml", "**/.mvn/wrapper/*.jar")
        poms = (*around(call.cwd, ("pom.xml",)), base.NOT_CODE)
        return Protection(
            tests=below(call.cwd, USUAL_TESTS),
            harness=(*around(call.cwd, settings), base.NOT_CODE, *base.junit_settings(call.cwd)),
            partial=(
                lazy_part("jvm.maven_pom", poms),
                base.all_but_versions(call.cwd, "**/.mvn/wrapper/*.properties"),
            ),
        )

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        super().instrument(launch, calls)
        extension = str(_build_extension(launch))
        options = ["-Dmaven.build.cache.enabled=false", f"-Dmaven.ext.class.path={extension}"]
        if re.search(r"\s", extension):
            # Only here can a path be quoted, but each JVM then prints a notice.
            launch.prepend("JAVA_TOOL_OPTIONS", " ".join(f'"{option}"' for option in options), " ")
            return
        # Recipes often replace the first, and old wrappers don't know the second.
        for variable in ("MAVEN_OPTS", "MAVEN_DEBUG_OPTS"):
            launch.prepend(variable, " ".join(options), " ")

    def arguments_for(self, case: Case, call: Call) -> tuple[str, ...]:
        class_name, method = base.class_and_method(case)
        option = "-Dit.test" if re.search(r"IT(?:Case)?(?:\$|$)", class_name) else "-Dtest"
        test = "#".join(filter(None, (class_name, method)))
        # The other modules lack it.
        return (f"{option}={test}", "-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false")


RUNNER = Maven()
