"""What go does for a task, and what it says of failures."""

import shlex

import pytest
from runners.direct import outcomes
from runners.followed import followed, selected

from git_lot.rules.reports import Selection

pytestmark = [pytest.mark.slow, pytest.mark.needs("go")]

MODULE = {"go.mod": "module example.com/m\n\ngo 1.21\n"}
CALC = "package calc\n\nfunc At(n int) int {\n\treturn []int{1}[n]\n}\n"
FAILING = """package calc
import ("fmt"; "testing")
func TestTable(t *testing.T) {
	t.Run("a (b)", func(t *testing.T) { t.Log("trying")
		t.Errorf("got %d", At(0)) })
	t.Run("fine", func(t *testing.T) {})
}
func TestSilent(t *testing.T) { t.Fail() }
func ExampleAt() { fmt.Println(At(0))
	// Output: 2
}
"""
FILES = MODULE | {"calc/calc.go": CALC, "calc/calc_test.go": FAILING}


def other(code, imports=""):
    return {"other/o_test.go": f'package other\nimport ("testing"; {imports})\n{code}\n'}


def test_failures_are_followed_placed_ignored_and_repeated(tmp_path):
    result = followed(tmp_path, FILES, "go test -failfast -cover ./...", ignores_failures=True)
    assert result.run.exit_code == 0
    assert result.details == {
        "TestTable/a_(b)": "calc/calc_test.go:5: got 1",
        "TestTable": "calc/calc_test.go:5: got 1",
        "TestSilent": "calc/calc_test.go:8: it failed without a message",
        "ExampleAt": "calc/calc_test.go:9: got:",
    }
    assert result.early == list(result.run.report.cases)
    assert result.run.report.seconds.keys() == {"calc"}
    again = followed(tmp_path, FILES, f"go test ./... {shlex.join(result.arguments['TestTable/a_(b)'])}")
    assert (again.run.exit_code, outcomes(again.run.report).keys()) == (1, {"TestTable", "TestTable/a_(b)"})


@pytest.mark.parametrize(
    ("more", "said"),
    [
        (other("func TestP(t *testing.T) { calc.At(2) }", '"example.com/m/calc"'), "calc/calc.go:4: panic: "),
        (other("func TestB(t *testing.T) { missing() }"), "other/o_test.go:3: undefined: missing"),
        (other('func TestV(t *testing.T) { t.Logf("%d", "") }'), "other/o_test.go:3: "),
        (
            other("func TestH(t *testing.T) { time.Sleep(1e11) }", '"time"'),
            "other/o_test.go:3: panic: test t",
        ),
        (other('func init() { panic("early") }\nfunc TestI(t *testing.T) {}'), "other/o_test.go:3: example"),
        (
            other(
                'func TestMain(m *testing.M) { m.Run(); println("leak") }\nfunc TestL(t *testing.T) { t.Fail() }'
            ),
            "",
        ),
    ],
)
def test_other_complaints_keep_their_status(tmp_path, more, said):
    run = followed(tmp_path, FILES | more, "go test -timeout 2s ./...", ignores_failures=True).run
    assert run.exit_code == 1
    assert any(
        text.startswith(said) for text in (*run.report.errors, *(case.detail for case in run.report.cases))
    )


@pytest.mark.parametrize(("body", "status"), [("leaks = true", 1), ("", 0)])
def test_a_check_that_follows_only_a_pass_is_made_in_spite_of_ignored_failures(tmp_path, body, status):
    code = f"""var leaks bool
func TestMain(m *testing.M) {{ code := m.Run(); if code == 0 && leaks {{ code = 1 }}; os.Exit(code) }}
func TestOld(t *testing.T) {{ t.Fail() }}
func TestLeftOut(t *testing.T) {{ t.Fail() }}
func TestLong(t *testing.T) {{ if !testing.Short() {{ t.Fail() }} }}
func TestNew(t *testing.T) {{ {body} }}"""
    command = "go test -short -skip LeftOut ./..."
    run = followed(tmp_path, MODULE | other(code, '"os"'), command, ignores_failures=True).run
    assert run.exit_code == status


def package(name, imports=(), test_imports=(), test=""):
    def head(clause, names):
        paths = (name if "/" in name else f"example.com/m/{name}" for name in names)
        return f"package {clause}\n" + "".join(f'import _ "{path}"\n' for path in paths)

    tests = f'import "testing"\nfunc Test_{name}(t *testing.T) {{ {test} }}\n'
    return {
        f"{name}/a.go": head(name, imports),
        f"{name}/a_test.go": head(f"{name}_test", test_imports) + tests,
    }


LAYERS = (
    MODULE
    | package("low")
    | package("mid", ["low"])
    | package("top", ["mid"])
    | package("uses", test_imports=["mid"])
    | package("apart", ["uses"])
    | package("starts", test_imports=["os/exec"])
    | package("reads", test='t.Log("../low/a.go")')
)


def test_an_edit_affects_the_packages_that_reach_it(tmp_path):
    result = followed(tmp_path, LAYERS, "go test -vet=off ./...")

    def packages(edit, **options):
        files = selected(result.run, LAYERS, LAYERS | edit, **options)
        return files and {file.partition("/")[0] for file in files}

    assert packages({"low/a.go": ""}) == {"low", "mid", "uses", "top", "reads", "starts"}
    assert selected(result.run, LAYERS, LAYERS | {"low/a.go": ""}, is_for_advice=True)[0] == "low/a_test.go"
    assert packages({"low/a.go": ""}, is_for_advice=True) == {"low", "mid", "uses", "top"}
    assert packages({"low/b_test.go": ""}) == {"low", "reads", "starts"}
    assert packages({"low/testdata/x.go": "", "README.md": ""}, is_for_advice=True) == {"low"}
    for path in ("go.mod", "low/data.txt", "low/testdata/x.go", "new/new.go"):
        assert packages({path: ""}) is None
    files = selected(result.run, LAYERS, LAYERS | {"top/b_test.go": "package top\n"})
    short = followed(tmp_path, LAYERS, "go test ./...", result.root, only=tuple(map(Selection, files)))
    assert outcomes(short.run.report).keys() == {"Test_top", "Test_reads", "Test_starts"}


def test_a_gate_that_does_more_than_imports_show_has_every_test_affected(tmp_path):
    run = followed(
        tmp_path, LAYERS | {"Makefile": "all:\n\tgo generate ./low && go test ./low\n"}, "make"
    ).run
    assert run.succeeded
    assert "low/a_test.go" in selected(run, LAYERS, LAYERS | {"top/a.go": ""})


def test_a_failure_is_known_while_later_tests_run(tmp_path):
    tests = """func TestBad(t *testing.T) { t.Fail() }
    func TestWaits(t *testing.T) {
        for { if _, e := os.Stat("../../failure seen"); e == nil { return }; time.Sleep(1e7) } }"""
    report = followed(
        tmp_path, MODULE | other(tests, '"os"; "time"'), "go test -timeout 30s ./..."
    ).run.report
    assert outcomes(report) == {"TestBad": "failed", "TestWaits": "passed"}


@pytest.mark.parametrize(("cases", "codes"), [("1, 2, 3", set()), ("1", {"test-missing"})])
def test_a_subtest_that_the_code_no_longer_gives_is_missed(project, cases, codes):
    each = "for _, n := range Cases { t.Run(fmt.Sprint(n), func(*testing.T) {}) }"
    project.publish(
        {
            "go.mod": "module m\ngo 1.21\n",
            "a/a.go": "package a\nvar Cases = []int{1, 2}\n",
            "a/a_test.go": f'package a\nimport ("fmt"; "testing")\nfunc TestA(t *testing.T) {{ {each} }}\n',
        }
    )
    answer = project.write({"a/a.go": f"package a\nvar Cases = []int{{{cases}}}\n"}).lot("verify")
    assert answer.codes == codes
