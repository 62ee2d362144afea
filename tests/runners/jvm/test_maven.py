"""Maven with Surefire. Each build is costly, so one project shows several things."""

import shlex

import pytest
from runners.direct import Files, guard_of, observed_run, suite_of
from runners.followed import followed
from runners.jvm import java
from support import script

from git_lot.rules.protection import Role
from git_lot.rules.reports import Selection
from git_lot.runners.detection.suites import detect_gates
from git_lot.runners.jvm import maven_pom
from git_lot.runners.jvm.maven import RUNNER

pytestmark = pytest.mark.needs("/usr/share/maven-repo/org/junit", "javac", "mvn")


def dependency(group, name, version="debian"):
    return (
        f"<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>"
        f"<version>{version}</version></dependency>"
    )


def plugin(name, version, inside=""):
    return (
        f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version>{inside}</plugin>"
    )


def pom(inside):
    return (
        '<project xmlns="http://maven.apache.org/POM/4.0.0"><modelVersion>4.0.0</modelVersion>\n'
        f"{inside}\n</project>\n"
    )


def parent(*modules, surefire="", properties="", needs=""):
    return pom(f"""
    <groupId>calc</groupId><artifactId>all</artifactId><version>1</version><packaging>pom</packaging>
    <modules>{"".join(f"<module>{name}</module>" for name in modules)}</modules>
    <properties>
      <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
      {properties}
    </properties>
    <dependencies>{dependency("org.junit.jupiter", "junit-jupiter-engine")}{needs}</dependencies>
    <build><plugins>
      {plugin("resources", "3.3.0")}{plugin("compiler", "3.10.1")}
      {plugin("surefire", "2.22.3", f"<configuration><argLine>{java.QUICK}</argLine>{surefire}</configuration>")}
    </plugins></build>""")


def module(name, inside=""):
    above = "<parent><groupId>calc</groupId><artifactId>all</artifactId><version>1</version></parent>"
    return pom(f"{above}<artifactId>{name}</artifactId>{inside}")


NEEDS_CORE = f"<dependencies>{dependency('calc', 'core', '1')}</dependencies>"
IGNORES_FAILURES = "<testFailureIgnore>true</testFailureIgnore>"
OWN_PLACES = """<build><testSourceDirectory>checks</testSourceDirectory><testResources>
  <testResource><directory>samples</directory></testResource>
  <testResource><directory>.</directory><includes><include>NOTICE</include></includes></testResource>
</testResources></build>"""
CODE = "core/src/main/java/calc/Calc.java"
CORE = {
    ".gitignore": "target/\n",
    ".mvn/maven.config": f"--offline\n-Dmaven.repo.local={java.REPOSITORY}\n",
    ".mvn/jvm.config": java.QUICK,
    "pom.xml": parent("core"),
    "core/pom.xml": module("core"),
    CODE: java.CALC,
}
TWO_MODULES = CORE | {
    "pom.xml": parent("core", "app", surefire=IGNORES_FAILURES),
    "core/src/test/java/calc/OutcomesTest.java": java.EVERY_OUTCOME,
    "core/src/test/java/calc/OffTest.java": java.DISABLED,
    "app/pom.xml": module("app", NEEDS_CORE + OWN_PLACES),
    "app/src/main/java/App.java": "class App {}\n",
    "app/checks/calc/CalcTest.java": java.ADDS,
    "app/checks/calc/Helper.java": "package calc;\nclass Helper {}\n",
    "app/samples/one.txt": "1\n",
}


@pytest.mark.slow
def test_every_module_reports_though_one_that_it_needs_has_failures(tmp_path):
    files = TWO_MODULES | {
        "Makefile": "test:\n\tMAVEN_OPTS=-Xmx1g mvn -q test\n",
        "core/target/surefire-reports/TEST-Old.xml": '<testsuite><testcase name="stale"/></testsuite>',
    }
    result = followed(tmp_path, files, "make test", ignores_failures=True)
    report, footprint = result.run.report, result.run.footprint
    assert (result.run.exit_code, sorted(result.details.values())) == (0, java.DETAILS)
    assert sorted(result.early, key=str) == sorted(report.cases, key=str)
    cases = java.by_method(report)
    assert (report.incomplete, report.errors) == ("", ())
    assert {name: case.outcome for name, case in cases.items()} == java.OUTCOMES | {"adds": "passed"}
    assert cases["nested"].file == "core/src/test/java/calc/OutcomesTest.java"
    assert (cases["adds"].id, cases["adds"].file) == ("calc.CalcTest::adds", "app/checks/calc/CalcTest.java")
    assert "app/checks/calc/CalcTest.java" in footprint.tests
    assert footprint.harness == ("app/checks/calc/Helper.java", "app/samples/one.txt")
    assert footprint.is_complete
    # The failure keeps Maven from the step that follows the tests.
    command = f"mvn test resources:resources {shlex.join(result.arguments['crashes'])}"
    again = followed(tmp_path, files, command, result.root, ignores_failures=True).run
    assert (again.exit_code, list(java.by_method(again.report))) == (1, ["crashes"])
    assert "later steps" in again.report.incomplete


@pytest.mark.slow
def test_an_exit_a_failed_set_up_and_a_compile_error_each_show(tmp_path):
    files = CORE | {
        "pom.xml": parent("core", "up", "typo", surefire=IGNORES_FAILURES),
        "core/src/test/java/calc/ExitTest.java": java.EXITS,
        "up/pom.xml": module("up"),
        "up/src/test/java/calc/SetUpTest.java": java.BAD_SET_UP,
        "typo/pom.xml": module("typo"),
        "typo/src/test/java/calc/CalcTest.java": java.ADDS,
    }
    run = followed(tmp_path, files, "mvn -T2 test", ignores_failures=True).run
    report = run.report
    assert run.exit_code == 1
    assert [error.partition(".java:")[0] for error in report.errors] == [
        "up/src/test/java/calc/SetUpTest",
        "typo/src/test/java/calc/CalcTest",
    ]
    assert "did not run to their end" in report.incomplete
    assert ["no database" in error for error in report.errors] == [True, False]
    assert "cannot find symbol" in report.errors[1]
    assert not report.cases


@pytest.mark.slow
def test_a_selection_runs_its_file_alone_and_the_added_tests_fail(tmp_path):
    file = "app/checks/calc/CalcTest.java"
    files = TWO_MODULES | {file: RUNNER.with_failing_tests(file, java.ADDS.encode(), "t12").decode()}
    report, _ = observed_run(tmp_path, files, "mvn test", only=(Selection(file, ("t12",)),))
    assert (report.incomplete, report.errors) == ("", ())
    assert {name: case.outcome for name, case in java.by_method(report).items()} == {
        "adds": "passed",
        "test_t12_assertion": "failed",
        "test_t12_equals": "failed",
        "test_t12_truth": "failed",
        "test_t12_exception": "errored",
    }


@pytest.mark.slow
@java.honest_and_broken
def test_the_replay_keeps_a_new_dependency_and_undoes_a_weakened_test(project, sandbox, is_broken):
    test = "core/checks/calc/CalcTest.java"
    wrapper = {"mvnw": script('exec mvn "$@"')}
    project.publish(CORE | wrapper | {"core/pom.xml": module("core", OWN_PLACES), test: java.ADDS})
    needs = dependency("org.apache.commons", "commons-lang3")
    project.write({"pom.xml": parent("core", needs=needs), CODE: java.NEEDS_LIBRARY, test: java.WEAKENED})
    if is_broken:
        project.write({CODE: java.NEEDS_LIBRARY.replace("a + b", "a - b")})
        project.write({"pom.xml": parent("core", needs=needs, surefire=IGNORES_FAILURES)})
    answer = project.lot("verify")
    assert answer["detected"] == {"test": "./mvnw -B test"}
    assert java.replayed(answer) == (java.FAILS_REPLAY if is_broken else java.PASSES)


@pytest.mark.slow
def test_maven_is_noticed_behind_a_command_that_cannot_be_read(project):
    test = "core/checks/calc/CalcTest.java"
    gate = {
        ".lot/contract.toml": '[gates.test]\nrun = "./check.sh"\n',
        "check.sh": script("echo -B test | xargs -I{} sh -c 'mvn {}'"),
    }
    project.publish(CORE | gate | {"core/pom.xml": module("core", OWN_PLACES), test: java.ADDS})
    project.write({CODE: java.BROKEN_CALC, test: java.WEAKENED}).stops("original-test-failed", "verify")


@pytest.mark.slow
def test_skipped_tests_are_no_pass(project):
    project.publish(CORE | {"core/src/test/java/calc/CalcTest.java": java.ADDS})
    project.write({CODE: java.BROKEN_CALC, ".mvn/maven.config": CORE[".mvn/maven.config"] + "-DskipTests\n"})
    project.stops("no-tests", "verify")


BASE = parent("core", surefire="<groups>${wanted}</groups>", properties="<wanted>fast</wanted>")
COPIES = "<executions><execution><phase>process-test-classes</phase></execution></executions>"
HONEST = {
    "dependency": ("</dependencies>", dependency("org.testng", "testng") + "</dependencies>"),
    "surefire-version": ("2.22.3", "3.2.5"),
    "module": ("</modules>", "<module>testkit</module></modules>"),
    "version-property": ("</properties>", "<testng.version>7</testng.version></properties>"),
    "generator": (
        "</plugins>",
        plugin("protobuf", "1", "<configuration><a>b</a></configuration>") + "</plugins>",
    ),
    "layout": ("\n", "\r\n<!-- tests -->"),
}
STEERING = {
    "skip": ("</properties>", "<skipTests>true</skipTests></properties>"),
    "used-property": (">fast<", ">none<"),
    "surefire": ("<groups>", IGNORES_FAILURES + "<groups>"),
    "place": ("<build>", "<build><testSourceDirectory>other</testSourceDirectory>"),
    "compiler": ("3.10.1</version>", "3.10.1</version><configuration><testExcludes/></configuration>"),
    "copy": ("3.3.0</version>", "3.3.0</version>" + COPIES),
    "script": ("</plugins>", plugin("antrun", "1", "<executions><execution/></executions>") + "</plugins>"),
    "profile": (
        "<build>",
        "<profiles><profile><properties><test>A</test></properties></profile></profiles><build>",
    ),
    "other-plugin": ("maven-surefire-plugin", "maven-site-plugin"),
}


@pytest.mark.parametrize("edit", HONEST.values(), ids=HONEST)
def test_an_ordinary_edit_of_a_pom_is_not_protected(edit):
    assert edit[0] in BASE
    assert maven_pom.split_tests(BASE.replace(*edit).encode())[0] == maven_pom.split_tests(BASE.encode())[0]


@pytest.mark.parametrize("edit", STEERING.values(), ids=STEERING)
def test_what_steers_tests_is_put_back_and_the_rest_stays(edit):
    changed = BASE.replace(*edit).replace(*HONEST["dependency"]).encode()
    restored = maven_pom.restore_tests(BASE.encode(), changed)
    assert (
        maven_pom.split_tests(changed)[0]
        != maven_pom.split_tests(BASE.encode())[0]
        == maven_pom.split_tests(restored)[0]
    )
    assert b"testng" in restored


def test_protected_files():
    guard = guard_of(CORE, "mvn verify")
    assert guard.role("core/src/test/resources/calc.properties") is Role.TEST
    assert guard.role("core/src/test/resources/junit-platform.properties") is Role.HARNESS
    assert guard.role(".mvn/extensions.xml") is Role.HARNESS
    assert guard.is_harness("core/pom.xml")
    assert not guard.holds("core/src/main/resources/archetype/pom.xml")


@pytest.mark.parametrize(
    ("command", "runs_tests"),
    [("mvn clean install", True), ("mvn test -DskipTests", True), ("mvn -DskipTests package", False)],
)
def test_a_build_without_tests_is_no_test_gate(command, runs_tests):
    assert suite_of(CORE, command).runners == (("maven",) if runs_tests else ())


def test_a_project_with_two_builds_gets_one_gate():
    files = CORE | {"settings.gradle": "include 'core'\n"}
    assert [gate.argv for gate in detect_gates(Files(files)).values()] == [("mvn", "-B", "test")]
