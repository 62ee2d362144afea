"""Gradle. Each build is costly, so one project shows several things."""

import os
import shutil
from pathlib import Path

import psutil
import pytest
from runners.direct import guard_of, observed_run, suite_of
from runners.followed import followed
from runners.jvm import java
from support import ROOT, script, wait_for

from git_lot.rules.reports import Selection
from git_lot.runners.jvm import gradle_script
from git_lot.runners.jvm.gradle import RUNNER

pytestmark = pytest.mark.needs(".tools/gradle", "/usr/share/maven-repo/org/junit", "javac")

BUILD = f"""\
plugins {{ id 'java' }}
repositories {{ maven {{ url = 'file:{java.REPOSITORY}' }} }}
dependencies {{
    testImplementation 'org.junit.jupiter:junit-jupiter-engine:debian'
    testRuntimeOnly 'org.junit.platform:junit-platform-launcher:debian'
}}
test {{
    useJUnitPlatform()
    jvmArgs '{java.QUICK}'.split(' ')
}}
"""
# With the same options as the build asks for, Gradle starts no second JVM.
JVM = f"-Xms64m -Xmx512m {java.QUICK}"
IGNORES_FAILURES = "test.ignoreFailures = true\n"
OWN_PLACES = "sourceSets.test.java.srcDirs = ['checks']\nsourceSets.test.resources.srcDirs = ['samples']\n"
NEEDS_CORE = "dependencies { implementation project(':core') }\n"
CODE = "core/src/main/java/calc/Calc.java"
CORE = {
    ".gitignore": "build/\n.gradle/\n",
    "gradle.properties": f"org.gradle.jvmargs={JVM}\n",
    "settings.gradle": "include 'core'\n",
    "core/build.gradle": BUILD,
    CODE: java.CALC,
}
TWO_MODULES = CORE | {
    "settings.gradle": "include 'core', 'app'\n",
    "core/src/test/java/calc/OutcomesTest.java": java.EVERY_OUTCOME,
    "app/build.gradle": BUILD + NEEDS_CORE + OWN_PLACES + "test.dependsOn ':core:test'\n",
    "app/checks/calc/CalcTest.java": java.ADDS,
    "app/checks/calc/Helper.java": "package calc;\nclass Helper {}\n",
    "app/samples/one.txt": "1\n",
}


@pytest.fixture(autouse=True)
def gradle(monkeypatch, tmp_path_factory):
    """All tests share Gradle's caches, as a user's builds do."""
    shared = tmp_path_factory.getbasetemp() / "gradle"
    monkeypatch.setenv("JAVA_OPTS", JVM)
    monkeypatch.setenv("GRADLE_USER_HOME", str(shared))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str((ROOT / ".tools/gradle/bin").resolve()), os.pathsep)


def processes_of_a_gate_in(place):
    environments = [process.info["environ"] or {} for process in psutil.process_iter(["environ"])]
    return [env for env in environments if env.get("GIT_LOT_JVM_RESULTS", "").startswith(f"{place}/")]


@pytest.mark.slow
def test_every_module_reports_each_time_and_no_daemon_stays(tmp_path):
    files = TWO_MODULES | {
        "gradle.properties": CORE["gradle.properties"] + "org.gradle.caching=true\n"
        "org.gradle.configuration-cache=true\norg.gradle.daemon=true\norg.gradle.warning.mode=fail\n",
        "Makefile": "test:\n\tgradle -q test\n\tgradle :app:test -x :core:test\n",
    }
    result = followed(tmp_path, files, "make test", ignores_failures=True)
    report, footprint = result.run.report, result.run.footprint
    assert (result.run.exit_code, sorted(result.details.values())) == (0, java.DETAILS)
    assert sorted(result.early, key=str) == sorted(report.cases, key=str)
    cases = java.by_method(report)
    assert (report.incomplete, report.errors) == ("", ())
    assert {name: case.outcome for name, case in cases.items()} == java.OUTCOMES | {"adds": "passed"}
    assert [case.id for case in report.cases].count("calc.CalcTest::adds()") == 2
    assert cases["nested"].file == "core/src/test/java/calc/OutcomesTest.java"
    assert "app/checks/calc/CalcTest.java" in footprint.tests
    assert footprint.harness == ("app/checks/calc/Helper.java", "app/samples/one.txt")
    assert footprint.is_complete
    assert result.arguments["crashes()"][-3:] == ("--tests", "calc.OutcomesTest.crashes", "--continue")
    wait_for(lambda: not processes_of_a_gate_in(tmp_path))


@pytest.mark.slow
def test_an_exit_a_failed_set_up_and_a_compile_error_each_show(tmp_path):
    files = CORE | {
        "settings.gradle": "include 'core', 'up', 'typo'\n",
        "core/build.gradle": BUILD + IGNORES_FAILURES,
        "core/src/test/java/calc/ExitTest.java": java.EXITS,
        "up/build.gradle": BUILD,
        "up/src/test/java/calc/SetUpTest.java": java.BAD_SET_UP,
        "typo/build.gradle": BUILD,
        "typo/src/test/java/calc/CalcTest.java": java.ADDS,
    }
    run = followed(tmp_path, files, "gradle test", ignores_failures=True).run
    report = run.report
    assert run.exit_code == 1
    assert "':core:test'" in report.incomplete
    assert any(error.startswith("up/src/") and "no database" in error for error in report.errors)
    assert any(":typo:compileTestJava" in error for error in report.errors)
    assert not [case for case in report.cases if case.outcome == "passed"]


@pytest.mark.slow
def test_a_selection_runs_its_file_alone_and_the_added_tests_fail(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(Path(shutil.which("javac")).resolve().parents[1]))
    file = "app/checks/calc/CalcTest.java"
    files = TWO_MODULES | {file: RUNNER.with_failing_tests(file, java.ADDS.encode(), "t12").decode()}
    report, _ = observed_run(tmp_path, files, "gradle test", only=(Selection(file, ("t12",)),))
    assert (report.incomplete, report.errors) == ("", ())
    cases = java.by_method(report)
    assert cases.pop("adds").outcome == "passed"
    assert sorted(case.outcome for case in cases.values()) == ["errored", "failed", "failed", "failed"]


@pytest.mark.slow
@java.honest_and_broken
def test_the_replay_keeps_a_new_dependency_and_undoes_a_weakened_test(project, sandbox, is_broken):
    test, build = "core/checks/calc/CalcTest.java", BUILD + OWN_PLACES
    wrapper = {"gradlew": script(f'JAVA_OPTS="{JVM}" exec gradle "$@"')}
    project.publish(CORE | wrapper | {"core/build.gradle": build, test: java.ADDS})
    build += "dependencies { implementation 'org.apache.commons:commons-lang3:debian' }\n"
    project.write({"core/build.gradle": build, CODE: java.NEEDS_LIBRARY, test: java.WEAKENED})
    if is_broken:
        project.write({CODE: java.NEEDS_LIBRARY.replace("a + b", "a - b")})
        project.write({"core/build.gradle": build + IGNORES_FAILURES})
    answer = project.lot("verify")
    assert answer["detected"] == {"test": "./gradlew test"}
    assert java.replayed(answer) == (java.FAILS_REPLAY if is_broken else java.PASSES)


BASE = """\
plugins {
    `java-library`
    id("org.example.style") version "1.0"
}
val slf4jVersion = "2.0.1"
version = "1.0"
java { toolchain { languageVersion.set(JavaLanguageVersion.of(17)) } }
dependencies {
    api("org.slf4j:slf4j-api:$slf4jVersion") // not a } brace
}
if (hasProperty("quick")) {
    tasks.test { exclude("**/Slow*") }
} else {
    tasks.test { useJUnitPlatform() }
}
"""
HONEST = {
    "dependency": ("    api(", '    testImplementation(platform("org.junit:junit-bom:5.11.0"))\n    api('),
    "named": ("    api(", '    api(group = "a", name = "b")\n    api('),
    "groovy": ("    api(", "    compileOnly group: 'a',\n name: 'b'\n    api libs.guava\n    api("),
    "exclusion": ("    api(", '    api("a:b:1") { exclude(group = "c") }\n    api('),
    "versions": ('"1.0"', '"1.1"'),
    "variable": ("2.0.1", "2.0.9"),
    "toolchain": ("17", "21"),
    "plugin": ("`java-library`", '`java-library`\n    kotlin("jvm") version "2.0.0"'),
    "repository": ("version =", "subprojects { repositories { mavenCentral() } }\nversion ="),
    "code": ("version =", 'sourceSets { main { java { srcDir("generated") } } }\nversion ='),
    "layout": ("\n", "  /* test */\r\n\r\n"),
}
STEERING = {
    "ignore": ("useJUnitPlatform()", "useJUnitPlatform(); ignoreFailures = true"),
    "filter": ("**/Slow*", "**/*"),
    "computed": ("version =", 'tasks.named("te" + "st") { enabled = false }\nversion ='),
    "among-dependencies": ("    api(", "    tasks.test.get().enabled = false\n    api("),
    "in-an-argument": ("    api(", '    api(delete("src/test"))\n    api('),
    "in-a-string": ("$slf4jVersion", "${delete(testDir)}"),
    "script": ("version =", 'apply(from = "more.txt")\nversion ='),
    "place": ("version =", 'sourceSets { test { java { srcDir("other") } } }\nversion ='),
    "removed": ("tasks.test { useJUnitPlatform() }", ""),
}


def program(text):
    return gradle_script.split_tests(text.encode())[0]


@pytest.mark.parametrize("edit", HONEST.values(), ids=HONEST)
def test_a_declaration_is_not_protected(edit):
    assert edit[0] in BASE
    assert program(BASE.replace(*edit)) == program(BASE)


@pytest.mark.parametrize("edit", STEERING.values(), ids=STEERING)
def test_the_program_is_put_back_and_declarations_stay(edit):
    changed = (
        BASE.replace(*edit)
        .replace("2.0.1", "2.0.9")
        .replace("dependencies {", "dependencies {\napi(libs.new)")
    )
    restored = gradle_script.restore_tests(BASE.encode(), changed.encode()).decode()
    assert program(changed) != program(BASE) == program(restored)
    assert all(text in restored for text in ("2.0.9", "api(libs.new)", "} else {"))


def test_build_logic_is_protected_but_not_versions_or_a_plugins_own_code():
    guard = guard_of(CORE, "gradle build")
    assert guard.is_harness("buildSrc/src/main/kotlin/conventions.gradle.kts")
    assert not guard.holds("core/src/main/kotlin/conventions.gradle.kts")
    assert not guard.holds("gradle/libs.versions.toml")
    (part,) = guard.parts("gradle.properties")
    assert (
        part.restore(b"strict=true\nguava=32.0\n", b"strict=false\r\nguava=33.0")
        == b"strict=true\nguava=33.0\n"
    )


@pytest.mark.parametrize(
    ("command", "runs_tests"),
    [
        ("gradle :app:integrationTest", True),
        ("gradle build -x test", False),
        ("gradle checkstyleTest", False),
    ],
)
def test_a_build_without_tests_is_no_test_gate(command, runs_tests):
    assert suite_of(CORE, command).runners == (("gradle",) if runs_tests else ())
