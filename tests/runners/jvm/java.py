"""Java sources for the tests of Maven and Gradle, which take their libraries from Debian's repository."""

import pytest

REPOSITORY = "/usr/share/maven-repo"
# These JVMs end too soon to gain from the optimising compiler.
QUICK = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto"
CALC = "package calc;\npublic class Calc { public static int add(int a, int b) { return a + b; } }\n"
BROKEN_CALC = CALC.replace("a + b", "a - b")


def junit_class(name, body):
    imports = "import org.junit.jupiter.api.*;\nimport static org.junit.jupiter.api.Assertions.*;\n"
    return f"package calc;\n{imports}class {name} {{\n{body}\n}}\n"


ADDS = junit_class("CalcTest", "@Test void adds() { assertEquals(3, Calc.add(1, 2)); }")
WEAKENED = ADDS.replace("assertEquals(3,", "assertNotEquals(9,")
EVERY_OUTCOME = junit_class(
    "OutcomesTest",
    """
    @Test void passes() {}
    @Test void fails() { assertAll(() -> assertEquals(1, 2)); }
    @Test void crashes() { throw new IllegalStateException("expected an assertion"); }
    @Test @Disabled void waits() {}
    @Nested class Inner { @Test void nested() {} }
    """,
)
OUTCOMES = {
    "passes": "passed",
    "fails": "failed",
    "crashes": "errored",
    "waits": "skipped",
    "nested": "passed",
}
DETAILS = [
    "core/src/test/java/calc/OutcomesTest.java:7: org.opentest4j.MultipleFailuresError: Multiple Failures (1 failure)",
    "core/src/test/java/calc/OutcomesTest.java:8: java.lang.IllegalStateException: expected an assertion",
]
DISABLED = junit_class("OffTest", "@Test void off() {}").replace("class Off", "@Disabled class Off")
EXITS = junit_class("ExitTest", "@Test void exits() { System.exit(0); }")
BAD_SET_UP = junit_class(
    "SetUpTest", '@BeforeAll static void up() { fail("no database"); }\n@Test void never() {}'
)


def by_method(report):
    return {case.id.rpartition("::")[2].removesuffix("()"): case for case in report.cases}


# Code that needs a new library, with a weakened test: once as honest work, and once broken.
NEEDS_LIBRARY = CALC.replace("a + b", "org.apache.commons.lang3.math.NumberUtils.max(a + b, a)")
honest_and_broken = pytest.mark.parametrize(
    ("sandbox", "is_broken"), [("none", False), ("bubblewrap", True)], indirect=["sandbox"]
)


def replayed(answer):
    """(the outcome of each run, the code and test of each problem)."""
    outcomes = {gate["on"]: gate["outcome"] for gate in answer["gates"]}
    return outcomes, [(problem["code"], problem["test"].removesuffix("()")) for problem in answer["problems"]]


PASSES = {"candidate": "pass", "replay": "pass", "base": "pass"}, []
FAILS_REPLAY = PASSES[0] | {"replay": "fail"}, [("original-test-failed", "calc.CalcTest::adds")]
