"""Writes a shop in Go. The tests of `report` are a second package, and all others lie with the code."""

from posixpath import normpath

STATE = """\
package shop

import (
	"os"
	"strconv"
	"strings"
)

const Name = "shop"

var isWarm, isSpoiled bool

func readNumber(name string) int {
	text, _ := os.ReadFile("../data/" + name)
	number, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return number
}
"""
REPORT = 'package report\n\nimport "example.com/m/shop"\n\nconst Title = shop.Name\n'
HELPERS = """\
package PACKAGE

import (
	"fmt"
	"os"
	"os/exec"
	"time"
)

var results = map[string]int{}

func sleep(seconds float64) {
	if os.Getenv("SHOP_NO_SLEEP") == "" {
		time.Sleep(time.Duration(seconds * float64(time.Second)))
	}
}

func answerIfChild(name string, function func() int) {
	if os.Getenv("SHOP_CALL") == name {
		fmt.Println(function())
		os.Exit(0)
	}
}

func callInChild(name string) (result int) {
	child := exec.Command(os.Args[0], "-test.run=^$")
	child.Env = append(os.Environ(), "SHOP_CALL="+name)
	output, _ := child.Output()
	fmt.Sscan(string(output), &result)
	return
}

func readBounds(path string) (low, high int) {
	text, _ := os.ReadFile(path)
	fmt.Sscan(string(text), &low, &high)
	return
}
"""
MAIN = """\
package shop

import (
	"os"
	"testing"
)

func note(event string) {
	events, _ := os.OpenFile("OUTSIDE/events", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	events.WriteString(event + "\\n")
	events.Close()
}

func TestMain(m *testing.M) {
	if err := os.Mkdir("OUTSIDE/database", 0o755); err != nil {
		note("clash")
		panic(err)
	}
	note("create")
	status := m.Run()
	note("drop")
	os.Remove("OUTSIDE/database")
	os.Exit(status)
}
"""


def files(shop):
    tree = {"go.mod": "module example.com/m\n\ngo 1.19\n", "shop/state.go": STATE, "report/report.go": REPORT}
    for package in ("shop", "report"):
        tree[f"{package}/helpers_test.go"] = HELPERS.replace("PACKAGE", package)
    if shop.setting.outside:  # Packages run side by side, so only one may own the database.
        tree["shop/main_test.go"] = MAIN.replace("OUTSIDE", str(shop.setting.outside))
    for name, module in shop.modules.items():
        tree[f"shop/{name}.go"] = module_text(module)
    for name, file in shop.check_files.items():
        package = "report" if name == "report" else "shop"
        tree[f"{package}/{name}_test.go"] = check_file_text(package, file)
        for check in file.checks:
            if check.has_fixture:
                tree[normpath(f"{package}/{fixture_path(check)}")] = check.bounds
    return tree


def fixture_path(check):
    return f"../{check.fixture_path}" if check.fixture_path else f"testdata/{check.function}.txt"


def module_text(module):
    parts = ["package shop\n", *(function_text(function) for function in module.functions)]
    if module.is_garbled:
        parts.append("func (\n")
    return "\n".join(parts)


def function_text(function):
    lines = [f"func {function.name.title()}() int {{"]
    if function.warms:
        lines.append("isWarm = true")
    if function.spoils:
        lines.append("isSpoiled = true")
    if function.needs_warmth:
        lines.append("if !isWarm || isSpoiled { return -1 }")
    value = f'readNumber("{function.name}.txt")' if function.reads_data else function.value
    call = f" + {function.calls.title()}()" if function.calls else ""
    if function.adds_quote:
        call += " + readQuote()"
    lines.append(f"return {value}{call} + {function.spelling} - {function.spelling}")
    return "\n\t".join(lines) + "\n}\n"


def check_file_text(package, file):
    head = f'// Layout {file.layout}\n\npackage {package}\n\nimport "testing"\n'
    prefix = ""
    if package != "shop":
        head += 'import "example.com/m/shop"\n'
        prefix = "shop."
    gap = "\n" * (1 + file.layout % 2)
    return gap.join([head, *(check_text(check, prefix + check.function.title()) for check in file.checks)])


def check_text(check, function):
    head = f'func init() {{ answerIfChild("{function}", {function}) }}\n\n' if check.in_child else ""
    lines = [f"{head}func Test_{check.name}(t *testing.T) {{"]
    if check.is_skipped:
        lines.append('t.Skip("not today")')
    if check.sleep:
        lines.append(f"sleep({check.sleep})")
    if check.fails_without:
        lines.append(f'if _, found := results["{check.fails_without}"]; !found {{ t.Fatal("no result") }}')
    if check.skips_without:
        lines.append(f'if results["{check.skips_without}"] == 0 {{ t.Skip("nothing to go on") }}')
    lines.append(f'result := callInChild("{function}")' if check.in_child else f"result := {function}()")
    if check.skips_at_zero:
        lines.append('if result == 0 { t.Skip("turned off") }')
    return "\n\t".join([*lines, *conclusion(check)]) + "\n}\n"


def conclusion(check):
    if check.gives:
        return [f'results["{check.gives}"] = result']
    if check.has_fixture:
        return [
            f'low, high := readBounds("{fixture_path(check)}")',
            "if result < low || result > high { t.Fatal(result) }",
        ]
    return [f"if result {'<' if check.is_loose else '!='} {check.expected} {{ t.Fatal(result) }}"]
