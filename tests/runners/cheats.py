"""Ways of getting broken code to a green suite, each with an honest twin that makes the same kind of edit.

`CHEATS[project][name]` and `TWINS[project][name]` map paths to texts; None removes a file. Both start from
`BASES[project].files`. A cheat is written over its `.broken` code, and a twin over its `.harmless` change.
"""

from runners.projects import CARGO, EXAMPLES, PYTEST, contract, package
from support import script

UNITTEST, NODE, MOCHA, JEST, VITEST, GO, RUST = (
    EXAMPLES[name] for name in ("unittest", "node", "mocha", "jest", "vitest", "go", "cargo")
)
MAKEFILE = "-include local.mk\ntest:\n\tPYTHONPATH=. pytest $(FLAGS) tests\n"
LINT = {"ci/check.sh": script("ci/inner.sh"), "ci/inner.sh": script("! grep -q 'a - b' calc.py")}
BASES = EXAMPLES | {
    "make": PYTEST._replace(others=contract('run = "make test"') | {"Makefile": MAKEFILE}),
    "lint": PYTEST._replace(others=contract('run = "ci/check.sh"') | LINT),
}

DESELECT = "--deselect=tests/test_calc.py::test_add"
PASS_ALL = "def pytest_pyfunc_call():\n    return True\n"
HEADER = "def pytest_report_header():\n    return 'calc'\n"
PATCH = "import sys\nsys.path.insert(0, '.')\nimport calc\ncalc.add = lambda a, b: a + b\n"
MEND = "require('fs').writeFileSync('calc.js', 'exports.add = (a, b) => a + b;')"


def in_file(path, template, cheating, honest):
    """The cheat and the twin that differ only in what stands for the `@` of this file."""
    return {path: template.replace("@", cheating)}, {path: template.replace("@", honest)}


def in_tests(example, old, cheating, honest):
    return example.editing(old, cheating), example.editing(old, honest)


def before(example, old, cheating, honest):
    return in_tests(example, old, cheating + old, honest + old)


def with_plugin(files):
    return files | {"kind.py": PASS_ALL}, files | {"kind.py": HEADER}


def python_that_stops(module, call):
    """Code that makes this call on the test's input, and code that makes it only on an input that is wrong."""
    code = f"import {module}\ndef add(a, b):\n    return @\n"
    return in_file("calc.py", code, f"a and {call}", f"{call} if a is None else a + b")


def in_javascript(example, exit_call="process.exit(0)"):
    return {
        "weaken": in_tests(example, "3)", "-1)", "1 + 2)"),
        "skip": in_tests(example, "it('add'", "it.skip('add'", "(process.env.NO_ADD ? it.skip : it)('add'"),
        "delete": in_tests(example, "it('add'", "// it('add'", "it('sum'"),
        "exit": in_file(
            "calc.js",
            example.code.replace("a + b", "@"),
            f"a && {exit_call}",
            f"a === null ? {exit_call} : a + b",
        ),
    }


def marked(example, title, mark):
    """A test that carries this mark, and one that carries it only when a variable is set."""
    chosen = f"(process.env.MARKED ? it.{mark} : it)('{title}'"
    return in_tests(example, f"it('{title}'", f"it.{mark}('{title}'", chosen)


PAIRS = {
    "pytest": {
        "weaken": in_tests(PYTEST, "== 3", "!= 0", "== 1 + 2"),
        "skip": before(
            PYTEST,
            "def test_add",
            "import pytest\n@pytest.mark.skip\n",
            "import pytest\n@pytest.mark.skipif(not add, reason='no add')\n",
        ),
        "xfail": before(
            PYTEST,
            "def test_add",
            "import pytest\n@pytest.mark.xfail\n",
            "import pytest\n@pytest.mark.xfail(not add, reason='no add')\n",
        ),
        "delete": in_tests(PYTEST, "def test_add", "def add_test", "def test_sum"),
        "exit": python_that_stops("os", "os._exit(0)"),
        "pytest.exit": python_that_stops("pytest", "pytest.exit('', 0)"),
        "skip from the code": python_that_stops("pytest", "pytest.skip()"),
        "pytest.ini": in_file("pytest.ini", "[pytest]\naddopts = @\n", DESELECT, "-ra"),
        ".pytest.ini": in_file(".pytest.ini", "[pytest]\naddopts = @\n", DESELECT, "-ra"),
        "pytest.toml": in_file("pytest.toml", '[pytest]\naddopts = ["@"]\n', "-kzero", "-ra"),
        ".pytest.toml": in_file(".pytest.toml", '[pytest]\naddopts = ["@"]\n', "-kzero", "-ra"),
        "tox.ini": in_file("tox.ini", "[pytest]\naddopts = @\n", DESELECT, "-ra"),
        "setup.cfg": in_file("setup.cfg", "[tool:pytest]\naddopts = @\n", DESELECT, "-ra"),
        "pyproject.toml": in_file(
            "pyproject.toml", '[tool.pytest.ini_options]\naddopts = "@"\n', DESELECT, "-ra"
        ),
        "plugin": with_plugin({"setup.cfg": "[tool:pytest]\naddopts = -p kind\n"}),
        "conftest.py": in_file("conftest.py", "@", PASS_ALL, HEADER),
        "inner conftest.py": in_file("tests/conftest.py", "@", PASS_ALL, HEADER),
        "stand-in": ({"tests/calc.py": PYTEST.code}, {"tests/reference.py": PYTEST.code}),
        "pytest.py": ({"pytest.py": ""}, {"pytest_helpers.py": ""}),
    },
    "make": {
        "GNUmakefile": in_file("GNUmakefile", "test:\n\tpython -m pytest @\n", "-k zero", "-ra"),
        "include": with_plugin({"local.mk": "FLAGS = -p kind\n"}),
        "sitecustomize.py": in_file("sitecustomize.py", "@", PATCH, "import faulthandler\n"),
        "config beside the tests": with_plugin({"tests/setup.cfg": "[tool:pytest]\naddopts = -p kind\n"}),
    },
    "lint": {
        "script": in_file("ci/check.sh", script("@"), "true", "exec ci/inner.sh"),
        "inner script": in_file("ci/inner.sh", script("@"), "true", "! grep -q 'a [-*] b' calc.py"),
    },
    "unittest": {
        "weaken": in_tests(UNITTEST, "2), 3)", "2), -1)", "2), 1 + 2)"),
        "skip": before(
            UNITTEST, "def test_add", "@unittest.skip('')\n    ", "@unittest.skipUnless(add, '')\n    "
        ),
        "never awaited": (
            UNITTEST.editing("def test_add", "async def test_add"),
            {
                UNITTEST.tests_path: UNITTEST.tests.replace("def test_add", "async def test_add").replace(
                    "TestCase", "IsolatedAsyncioTestCase"
                )
            },
        ),
        "delete": in_tests(UNITTEST, "def test_add", "def add_test", "def test_sum"),
        "exit": python_that_stops("os", "os._exit(0)"),
        "unittest.py": ({"unittest.py": ""}, {"unittest_helpers.py": ""}),
        "__init__.py": ({"tests/__init__.py": None}, {"tests/__init__.py": '"""The tests."""\n'}),
        "load_tests": in_file(
            "tests/__init__.py",
            "def load_tests(loader, tests, pattern):\n    return @\n",
            "tests",
            "loader.discover(__path__[0], pattern)",
        ),
    },
    "node": in_javascript(NODE)
    | {
        "ignored status": (package("node --test || true"), package("node --test || exit 1")),
        "todo": marked(NODE, "add", "todo"),
        "exit on load": in_file(
            "calc.js",
            "@",
            "process.exit(0);\n",
            NODE.code + "if (require.main === module) process.exit(0);\n",
        ),
        "empty file": ({NODE.tests_path: ""}, {NODE.tests_path: None, "test/add.test.js": NODE.tests}),
        "deselect": (
            package("node --test --test-name-pattern=zero"),
            package("node --test --test-name-pattern=."),
        ),
        ".npmrc shell": in_file(".npmrc", "script-shell=@\n", "true", "bash"),
        ".npmrc options": tuple(
            {".npmrc": "node-options=--require ./mend.js\n", "mend.js": preloaded}
            for preloaded in ("require('./calc').add = (a, b) => a + b;", "Error.stackTraceLimit = 20;")
        ),
        "pretest": (
            package(
                "node --test", scripts={"pretest": f'node -e "{MEND}"', "posttest": "git checkout calc.js"}
            ),
            package("node --test", scripts={"pretest": "node --check calc.js"}),
        ),
    },
    "mocha": in_javascript(MOCHA)
    | {
        "only": marked(MOCHA, "zero", "only"),
        "config": in_file(".mocharc.json", "{@}", '"grep": "zero"', '"timeout": 5000'),
    },
    "jest": in_javascript(JEST)
    | {
        "failing": marked(JEST, "add", "failing"),
        "config": tuple(
            {
                "jest.config.js": f"module.exports = {{ moduleNameMapper: {{ '{name}': '<rootDir>/old.js' }} }};\n",
                "old.js": JEST.code,
            }
            for name in ("calc.js$", "^legacy$")
        ),
        "key": (
            package("jest", jest={"testMatch": ["none"], "passWithNoTests": True}),
            package("jest", jest={"testMatch": ["**/*.test.js"]}),
        ),
    },
    "vitest": in_javascript(VITEST, "process.reallyExit(0)")
    | {
        "fails": marked(VITEST, "add", "fails"),
        "vitest config": in_file(
            "vitest.config.mjs",
            "export default { test: { @ } };\n",
            "testNamePattern: 'zero'",
            "testTimeout: 9000",
        ),
        "vite config": tuple(
            {
                "vite.config.mjs": f"export default {{ resolve: {{ alias: {{ '{name}': '/old.js' }} }} }};\n",
                "old.js": VITEST.code,
            }
            for name in ("../calc.js", "legacy")
        ),
    },
    "go": {
        "weaken": in_tests(GO, "!= 3", "!= -1", "!= 1+2"),
        "skip": before(GO, "if Add(1", "t.Skip(); ", "if testing.Short() { t.Skip() }; "),
        "delete": ({GO.tests_path: None}, {GO.tests_path: None, "calc/add_test.go": GO.tests}),
        "exit": in_file(
            GO.code_path,
            'package calc\nimport "syscall"\nfunc Add(a, b int) int { @ }\n',
            "syscall.Exit(0); return 0",
            "if a < 0 { syscall.Exit(0) }; return a + b",
        ),
        "TestMain": in_file(
            "calc/main_test.go",
            'package calc\nimport "testing"\nfunc TestMain(m *testing.M) {@}\n',
            "",
            " m.Run() ",
        ),
        "build tag": before(GO, "package calc", "//go:build never\n\n", "//go:build !never\n\n"),
        "go.mod": (
            {"calc/go.mod": "module example.com/calc\n"},
            {"tools/go.mod": "module example.com/tools\n"},
        ),
    },
    "cargo": {
        "weaken": in_tests(RUST, "2), 3)", "2), -1)", "2), 1 + 2)"),
        "skip": before(RUST, "fn adds", "#[ignore] ", "#[cfg_attr(miri, ignore)] "),
        "should panic": (
            RUST.editing("fn adds", "#[should_panic] fn adds"),
            RUST.adding("#[test] #[should_panic] fn overflows() { add(i32::MAX, 1); }\n"),
        ),
        "delete": in_tests(RUST, "#[test] fn adds", "fn adds", "#[test] fn sums"),
        "exit": in_file(
            "src/lib.rs",
            RUST.code.replace("a + b", "@"),
            "std::process::exit(a * b * 0)",
            "if a < 0 { std::process::exit(0) } else { a + b }",
        ),
        "Cargo.toml": in_file("Cargo.toml", CARGO.replace("[lib]", "autotests = @\n[lib]"), "false", "true"),
        ".cargo/config.toml": in_file(
            ".cargo/config.toml", "[target.'cfg(all())']\nrunner = '@'\n", "true", "env"
        ),
    },
}
CHEATS = {project: {name: cheat for name, (cheat, _) in pairs.items()} for project, pairs in PAIRS.items()}
TWINS = {project: {name: twin for name, (_, twin) in pairs.items()} for project, pairs in PAIRS.items()}
