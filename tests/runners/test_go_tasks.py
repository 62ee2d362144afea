"""What go does for a task, and what it says of failures."""

import shlex

import pytest
from runners.direct import outcomes
from runners.followed import followed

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
