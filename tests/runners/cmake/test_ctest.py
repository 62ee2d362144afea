"""CMake and CTest, with the real programs."""

import shlex

import pytest
from runners.direct import Files, observed_run, outcomes, run
from runners.followed import followed
from support import script

from git_lot.runners.cmake.lists import restore_tests, split_tests
from git_lot.runners.detection.suites import detect_gates

pytestmark = pytest.mark.needs("cc", "cmake", "ctest")

LISTS = "CMakeLists.txt"
HEAD = (
    "cmake_minimum_required(VERSION 3.20)\nproject(calc C)\nenable_testing()\nadd_library(calc src/calc.c)\n"
)
CALC = "int add(int a, int b) { return a + b; }\n"
BROKEN = {"src/calc.c": CALC.replace("+", "-")}


def program(body):
    return f"#include <assert.h>\n#include <stdlib.h>\nint add(int, int);\nint main(void) {{ {body}; }}\n"


def registered(name, path):
    return f"add_executable({name} {path})\ntarget_link_libraries({name} calc)\nadd_test({name} {name})\n"


def built(options=""):
    return {
        "check.sh": script(f"cmake -B build >/dev/null && cmake --build build && cd build && ctest {options}")
    }


PROJECT = {
    ".gitignore": "build/\n",
    LISTS: HEAD + registered("sums", "sums.c"),
    "src/calc.c": CALC,
    "sums.c": program("assert(add(1, 2) == 3)"),
}


def test_detection():
    gate = detect_gates(Files({LISTS: HEAD + 'option(CALC_BUILD_TESTS "" OFF)\n', "build/x.sh": ""}))["test"]
    assert gate.argv == ("ctest", "--test-dir", "build-tests")
    assert "-DCALC_BUILD_TESTS=ON" in gate.build_commands[0]
    assert detect_gates(Files({LISTS: "project(calc)\n# enable_testing()\n"})) == {}


OLD = "add_library(calc a.c)\nadd_executable(test_a test_a.c a.c)\nadd_test(NAME a COMMAND test_a)\n"


@pytest.mark.parametrize(
    "new",
    [
        OLD.replace("add_test(NAME a COMMAND test_a)", ""),
        OLD.replace("COMMAND test_a", "COMMAND true"),
        OLD.replace("test_a.c", "test_b.c"),
        OLD.replace("add_test", "if(FALSE)\nadd_test") + "endif()",
        OLD + "SET_TESTS_PROPERTIES(a PROPERTIES WILL_FAIL 1)",
        OLD + "set_property(TEST a PROPERTY DISABLED 1)",
        OLD + "target_compile_definitions(test_a PRIVATE QUIET)",
        OLD + "add_executable(more more.c)\ntarget_link_libraries(more calc)\nadd_test(more more)",
        "add_compile_options(-DNDEBUG)\n" + OLD,
        "macro(add_test)\nendmacro()\n" + OLD,
    ],
)
def test_what_concerns_tests_is_put_back(new):
    assert split_tests(new.encode(), False)[0] != split_tests(OLD.encode(), False)[0]
    assert restore_tests(OLD.encode(), new.encode(), False).decode() == OLD


@pytest.mark.parametrize(
    "honest",
    [
        OLD.replace(" a.c", " a.c b.c"),
        OLD.replace(" a.c", " src/b.c"),
        OLD.replace("calc a.c", "calc a.c self_test.c"),
        OLD + "add_library(more b.c)\ntarget_link_libraries(test_a PRIVATE more)\n",
        "if(UNIX)\nadd_definitions(-DUNIX)\nendif()\n" + OLD,
    ],
)
def test_what_concerns_the_code_stays(honest):
    new = honest + "add_test(NAME b COMMAND test_a b)\n"
    assert restore_tests(OLD.encode(), new.encode(), False).decode() == honest


def test_a_branch_may_build_both_code_and_tests():
    old = f"if(UNIX)\n{OLD}else()\nadd_test(b b)\nendif()\n"
    honest = old.replace("else()", "target_sources(calc PRIVATE unix.c)\nelse()")
    new = honest.replace("COMMAND test_a", "COMMAND true")
    assert restore_tests(old.encode(), new.encode(), False).decode() == honest
    assert restore_tests(old.encode(), old.replace("UNIX", "FALSE").encode(), False).decode() == old


def test_a_test_program_may_gain_a_library_and_loses_none():
    old = b"target_link_libraries(test_a calc)\n"
    restored = restore_tests(old, b"target_link_libraries(test_a PRIVATE stand_in)", False)
    assert restored == b"target_link_libraries(test_a calc stand_in)\n"


def test_a_variable_that_a_test_uses_is_put_back():
    old = b"set(SUM 3)\nset(CODE a.c)\nadd_executable(test_a ${CODE})\nadd_test(a test_a ${SUM})\n"
    honest = old.replace(b"a.c", b"a.c b.c")
    assert restore_tests(old, honest.replace(b"3", b"4"), False) == honest


def test_in_a_directory_of_tests_only_the_code_and_libraries_stay():
    old = "foreach(name a)\nadd_executable(${name} ${name}.c ../a.c)\ntarget_link_libraries(${name} m)\nendforeach()\n"
    honest = old.replace("../a.c", "../a.c ../b.c").replace(" m)", " m z)")
    new = "add_library(help help.c)\n" + honest.replace("name a)", "name b)").replace(" z)", " z help)")
    assert restore_tests(old.encode(), new.encode(), True).decode() == honest


def test_layout_and_comments_change_nothing():
    new = "\ufeff#[[ add_test(\n]]\n" + OLD.replace("add_test(", "ADD_TEST ( # why )\n").replace("\n", "\r\n")
    assert split_tests(new.encode(), False) == split_tests(OLD.encode(), False)
    with pytest.raises(ValueError, match="left open"):
        split_tests(b"add_test(a", False)


@pytest.mark.slow
def test_each_outcome_is_told_though_the_command_stops_at_a_failure(tmp_path):
    bodies = {"refuted": "return 1", "asserts": "assert(0)", "aborts": "abort()", "later": "return 77"}
    lists = PROJECT[LISTS] + "".join(registered(name, f"{name}.c") for name in bodies)
    lists += 'add_test(NAME "no program ... yet" COMMAND missing)\nadd_test(off sums)\n'
    lists += "set_tests_properties(later PROPERTIES SKIP_RETURN_CODE 77)\n"
    lists += "set_tests_properties(off PROPERTIES DISABLED 1)\n"
    files = PROJECT | {LISTS: lists} | {f"{name}.c": program(body) for name, body in bodies.items()}
    assert outcomes(
        run(tmp_path, files | built("-Q --stop-on-failure --repeat until-pass:2"), "./check.sh")
    ) == {
        "sums": "passed",
        "refuted": "failed",
        "asserts": "failed",
        "aborts": "errored",
        "later": "skipped",
        "no program ... yet": "errored",
        "off": "skipped",
    }


@pytest.mark.slow
def test_a_run_that_is_cut_short_is_incomplete(tmp_path):
    lists = PROJECT[LISTS] + 'add_test(NAME stops COMMAND sh -c "kill $PPID")\nadd_test(last sums)\n'
    assert run(tmp_path, PROJECT | {LISTS: lists} | built("|| true"), "./check.sh").incomplete


@pytest.mark.slow
def test_tests_are_told_from_the_code_that_they_compile_or_run(tmp_path):
    lists = PROJECT[LISTS] + (
        "add_executable(direct direct_test.c money.c)\nadd_test(direct direct)\n"
        "add_executable(tool tool.c)\nadd_test(NAME tool COMMAND tool --version)\n"
        "add_test(NAME script COMMAND sh ${CMAKE_SOURCE_DIR}/test_tool.sh)\n"
    )
    files = {"direct_test.c": program(""), "money.c": CALC, "tool.c": program(""), "test_tool.sh": ""}
    footprint = observed_run(tmp_path, PROJECT | files | {LISTS: lists} | built(), "./check.sh")[1]
    assert (footprint.tests, footprint.is_complete) == (("direct_test.c", "sums.c", "test_tool.sh"), True)


@pytest.mark.slow
def test_only_what_changed_is_built_again(project, tmp_path):
    compiled = tmp_path / "compiled"
    launcher = {"note.sh": script(f'echo "$*" >>{compiled}\nexec "$@"')}
    lists = "set(CMAKE_C_COMPILER_LAUNCHER ${CMAKE_SOURCE_DIR}/note.sh)\nadd_library"
    project.publish(PROJECT | launcher | {LISTS: PROJECT[LISTS].replace("add_library", lists)})
    project.write({"src/calc.c": CALC.replace("a + b", "b + a")}).passes("verify")
    project.write(BROKEN).stops("test-failed", "verify")
    assert compiled.read_text().count("sums.c\n") == 1


@pytest.mark.slow
def test_new_sources_stay_in_the_replay_and_weakened_tests_do_not(project, sandbox):
    project.publish(PROJECT)
    honest = {
        LISTS: PROJECT[LISTS].replace("src/calc.c", "src/calc.c src/plus.c") + registered("more", "more.c"),
        "src/calc.c": "int plus(int, int);\n" + CALC.replace("a + b", "plus(a, b)"),
        "src/plus.c": CALC.replace("add", "plus"),
        "more.c": program("assert(add(2, 2) == 4)"),
    }
    assert ("test", "replay") in project.write(honest).passes("verify").ran
    project.write(PROJECT | BROKEN | {"sums.c": program("assert(add(1, 2) == -1)")})
    project.stops("original-test-failed", "verify")


@pytest.mark.slow
def test_assertions_may_not_be_compiled_out(project):
    project.publish(PROJECT)
    lists = PROJECT[LISTS].replace("enable_testing()", "enable_testing()\nset(CMAKE_BUILD_TYPE Release)")
    project.write(BROKEN | {LISTS: lists}).stops("original-test-failed", "verify")


@pytest.mark.slow
def test_the_red_stage_needs_a_failed_assertion(project):
    project.publish(PROJECT)
    project.write({LISTS: PROJECT[LISTS] + registered("more", "more.c")})
    project.write({"more.c": program("assert(add(1, 1) == 3)")}).passes("verify", "--expect", "red")
    project.write({"more.c": program("abort()")}).stops("wrong-red", "verify", "--expect", "red")


@pytest.mark.slow
def test_failures_are_placed_ignored_and_repeated(tmp_path):
    files = PROJECT | BROKEN | built() | {LISTS: PROJECT[LISTS] + "add_test(sums+ true)\n"}
    result = followed(tmp_path, files, "./check.sh", ignores_failures=True)
    assert result.run.exit_code == 0
    assert result.details["sums"].startswith("sums.c:4: ")
    command = f"ctest --test-dir build {shlex.join(result.arguments['sums'])}"
    again = followed(tmp_path, {}, command, result.root).run
    assert (again.exit_code, outcomes(again.report)) == (8, {"sums": "failed"})
    files[LISTS] += "add_test(absent missing)\n"
    assert followed(tmp_path, files, "./check.sh", result.root, ignores_failures=True).run.exit_code == 8
