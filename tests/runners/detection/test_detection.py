"""The gates of projects that have no contract."""

import json

import pytest
from runners.direct import Files
from runners.projects import EXAMPLES, UNITTEST, package

from git_lot.rules.contract_faults import is_name
from git_lot.rules.contract_reading import normal_gate
from git_lot.runners.detection.suites import detect_gates, suites_left_out
from git_lot.runners.ecosystems import runner_names
from git_lot.runners.suite import suite_for

PLAIN = "def test_a(): pass\n"
PLACEHOLDER = 'echo "Error: no test specified" && exit 1'


def inside(directory, files):
    return {f"{directory}/{path}": text for path, text in files.items()}


def detected(files, directory=""):
    """Each gate as "cwd: command: runners"."""
    tree, found = Files(files), {}
    for name, gate in detect_gates(tree, directory).items():
        assert is_name(name) and normal_gate(gate, runner_names()) == gate
        found[name] = f"{gate.cwd}: {' '.join(gate.argv)}: {' '.join(suite_for(gate, tree).runners)}"
    return found


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"src/a/__init__.py": "", "tests/unit/test_a.py": PLAIN}, "python3 -m pytest: pytest"),
        ({"setup.py": "", "a/tests/test_a.py": PLAIN}, "python3 -m pytest: pytest"),
        ({"test_a.py": UNITTEST, "requirements-dev.txt": "pytest"}, "python3 -m pytest: pytest"),
        ({"tests/test_a.py": UNITTEST}, "python3 -m unittest discover -s tests: unittest"),
        ({"tests/test_a.py": UNITTEST, "tests/__init__.py": ""}, "python3 -m unittest discover: unittest"),
        ({"manage.py": "import django", "app/tests.py": UNITTEST}, "python3 manage.py test: unittest"),
        (package("jest") | {"yarn.lock": ""}, "yarn test: jest"),
        (package("vitest run", packageManager="pnpm@10.0.0"), "pnpm test: vitest"),
        (package("kit test", devDependencies={"vitest": "4"}), "npm test: vitest"),
        (package("uvu"), "npm test: tap"),
        ({"a.test.mjs": "import test from 'node:test'"}, "node --test: node"),
        ({"go.work": "go 1.21\nuse (\n\t.\n\t./b // why\n)\n"}, "go test ./... ./b/...: go"),
        ({"Cargo.toml": "[workspace]\n"}, "cargo test --workspace: cargo"),
        ({"Makefile": "test:\n\tbats checks\n"}, "make test: tap"),
    ],
)
def test_one_suite(files, expected):
    assert detected(files) == {"test": f": {expected}"}


@pytest.mark.parametrize(
    "files", [{}, package(PLACEHOLDER), {"package.json": "[", "pyproject.toml": "= pytest"}]
)
def test_no_suite(files):
    assert detected(files) == {}


def unscripted(runner, **more):
    return {"package.json": json.dumps({"devDependencies": {runner: "*"}} | more)}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (unscripted("vitest"), ": npx --no-install vitest run: vitest"),
        (unscripted("jest") | {"pnpm-workspace.yaml": ""}, ": pnpm exec jest: jest"),
        (unscripted("jest") | {"yarn.lock": ""}, ": yarn run jest: jest"),
        (unscripted("vitest", packageManager="bun@1.2.0"), ": bun run vitest run: vitest"),
        (unscripted("vitest") | inside("web", package("jest")), "web: npm test: jest"),
        (unscripted("jest") | {"web/a.test.ts": "import 'bun:test'"}, ": bun test: bun"),
    ],
)
def test_a_runner_that_has_no_script(files, expected):
    assert detected({"web/a.test.ts": ""} | files) == {"test": expected}
    assert detected(unscripted("vitest")) == {}


def test_a_suite_for_a_browser_is_left_out_if_there_is_another():
    files = package("playwright test") | inside("api", EXAMPLES["go"].files)
    assert detected(files) == {"test": "api: go test ./...: go"}
    left = suites_left_out(Files(files), detect_gates(Files(files)), [])
    assert {name: gate.as_typed for name, gate in left.items()} == {"test-browser": "npm test"}
    assert detected(package("playwright test")) == {"test": ": npm test: tap"}


@pytest.mark.needs("node")
@pytest.mark.parametrize("testpaths", ["tests", "tests api"])
def test_a_suite_that_the_roots_hides_is_named_and_init_makes_it_a_gate(project, testpaths):
    api = {"pyproject.toml": "[tool.pytest.ini_options]\n", "test_api.py": PLAIN}
    web = package("node --test") | {"a.test.js": "require('node:test').it('a', () => {})"}
    root = {"pytest.ini": f"[pytest]\ntestpaths = {testpaths}\n", "tests/test_a.py": PLAIN}
    project.publish(root | inside("api", api) | inside("web", web) | {".gitignore": "__pycache__\n"})
    (note,) = project.write({"notes": ""}).passes("verify")["notes"]
    is_hidden = "api" not in testpaths
    assert "'cd web && npm test'" in note and ("'cd api && python3 -m pytest'" in note) == is_hidden
    project.passes("init")
    names = {gate["name"] for gate in project.passes("verify")["gates"]}
    assert names == {"test", "test-web", *["test-api"] * is_hidden}


def test_polyglot_root():
    files = EXAMPLES["pytest"].files | EXAMPLES["go"].files | EXAMPLES["jest"].files
    assert detected(files).keys() == {"test-npm", "test-go", "test-pytest"}


def test_a_suite_that_the_test_script_runs_is_not_run_twice():
    assert detected(EXAMPLES["pytest"].files | package("jest && pytest")) == {
        "test": ": npm test: jest pytest"
    }


@pytest.mark.parametrize(
    ("root", "manager"),
    [
        ({"package.json": json.dumps({"workspaces": ["packages/*", "!packages/c"]})}, "npm"),
        ({"pnpm-workspace.yaml": "packages:\n  - 'packages/**'\n  - '!**/c' # no\nother:\n  - x\n"}, "pnpm"),
    ],
)
def test_workspaces(root, manager):
    scripts = {"a": "jest", "b": "node --test", "c": "jest", "d": PLACEHOLDER}
    files = root | {
        f"packages/{name}/package.json": package(test)["package.json"] for name, test in scripts.items()
    }
    assert detected(files) == {
        "test-packages-a": f"packages/a: {manager} test: jest",
        "test-packages-b": f"packages/b: {manager} test: node",
    }
    assert detected(files, "packages/b/") == {"test": f"packages/b: {manager} test: node"}


def test_projects_below_a_bare_root():
    files = (
        inside("api", EXAMPLES["go"].files) | inside("web", package("jest")) | inside("docs", package("x"))
    )
    assert detected(files) == {"test-api": "api: go test ./...: go", "test-web": "web: npm test: jest"}
    assert detected(files, "api/calc") == {"test": "api/calc: go test ./...: go"}


@pytest.mark.parametrize(
    "names",
    [
        ["café", "cafe\u0301", "cafe", "茶"],
        ["a-b-2", "a b", "a.b", "a-b", "a-b-3"],
        ["+++", "🙂", "1", "2", 'say "hi"', "x.lock", "a..b"],
        ["a" + "x" * 200, "b" + "x" * 200],
    ],
)
def test_every_project_gets_a_valid_name_of_its_own(names):
    files = {f"{name}/package.json": package("jest")["package.json"] for name in names}
    assert sorted(detected(files).values()) == sorted(f"{name}: npm test: jest" for name in names)


DJANGO_APP = {"setup.py": "'Django', '.pytest_cache'", "tests/test_a.py": UNITTEST, "tests/conf.py": ""}
SETTINGS_IN_TOX = "[testenv]\nsetenv = DJANGO_SETTINGS_MODULE=tests.conf\ncommands = "


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"runtests.py": "import django"}, ": python3 runtests.py: unittest"),
        (
            {"tox.ini": "[testenv]\ncommands = coverage run -m django test --settings=tests.conf {posargs}"},
            ": python3 -m django test --settings=tests.conf: unittest",
        ),
        (
            {"tox.ini": SETTINGS_IN_TOX + "django-admin test tests -v 2"},
            ": python3 -m django test tests --settings=tests.conf: unittest",
        ),
        (
            {"Makefile": "test:\n\tpython tests/manage.py test\n", "tests/manage.py": "import django"},
            ": python3 tests/manage.py test: unittest",
        ),
        (
            {"tests/settings.py": "INSTALLED_APPS = []"},
            ": python3 -m django test --settings=tests.settings: unittest",
        ),
        (
            {"site/manage.py": "import django", "site/app/tests.py": UNITTEST},
            "site: python3 manage.py test: unittest",
        ),
        ({"manage.py": "import django", "requirements.txt": "pytest"}, ": python3 manage.py test: unittest"),
        (
            {"tox.ini": SETTINGS_IN_TOX + "pytest\ndeps = pytest-django"},
            ": python3 -m pytest --ds=tests.conf: pytest",
        ),
        (
            {"tox.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = tests.conf\n[testenv]\ndeps = pytest-django"},
            ": python3 -m pytest: pytest",
        ),
    ],
)
def test_django(files, expected):
    assert detected(DJANGO_APP | files) == {"test": expected}


@pytest.mark.parametrize(
    ("recipe", "options"),
    [("pytest tests/", " --ignore=examples"), ("pytest", ""), ("pytest tests examples", "")],
)
def test_examples_are_left_out_if_the_project_leaves_them_out(recipe, options):
    files = {"tests/test_a.py": PLAIN, "examples/a/test_b.py": PLAIN, "Makefile": f"test:\n\t{recipe}\n"}
    assert detected(files) == {"test": f": python3 -m pytest{options}: pytest"}
    files |= {"Makefile": "", ".github/workflows/ci.yml": f"- run: pip install pytest\n- run: {recipe}\n"}
    assert detected(files) == {"test": f": python3 -m pytest{options}: pytest"}


@pytest.mark.parametrize("scripts", [{"test:unit": "jest"}, {"test": "jest --watchAll", "test:unit": "jest"}])
def test_another_script_stands_in_for_a_test_script_that_is_missing_or_watches(scripts):
    assert detected({"package.json": json.dumps({"scripts": scripts})}) == {
        "test": ": npm run test:unit: jest"
    }


def manifest(name, needs=(), main="dist/index.js", **scripts):
    return json.dumps(
        {"name": name, "main": main, "scripts": scripts, "dependencies": dict.fromkeys(needs, "*")}
    )


WORKSPACE = {
    ".gitignore": "dist/\n",
    "package.json": json.dumps({"workspaces": ["p/*"]}),
    "p/app/package.json": manifest("app", ["ui", "plain"], test="jest", build="bundle app"),
    "p/app/a.test.js": "",
    "p/ui/package.json": manifest("ui", ["core"], build="bundle ui"),
    "p/core/package.json": manifest("core", build="bundle core"),
    "p/plain/package.json": manifest("plain", main="index.js", build="bundle plain"),
    "p/plain/index.js": "",
    "p/unused/package.json": manifest("unused", build="bundle unused"),
}
SINGLE = {".gitignore": "/dist\n", "package.json": manifest("a", test="mocha", build="tsc")}


def root(**scripts):
    return {"package.json": json.dumps({"workspaces": ["p/*"], "scripts": scripts})}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (WORKSPACE, ["npm --prefix ../core run build", "npm --prefix ../ui run build"]),
        (
            WORKSPACE | root(test="vitest") | {"yarn.lock": ""},
            ["yarn --cwd p/core run build", "yarn --cwd p/ui run build"],
        ),
        (WORKSPACE | root(pretest="npm run build --workspaces", test="jest"), []),
        (
            WORKSPACE | {"p/app/jest.config.js": "moduleNameMapper: {ui: '../ui/src', core: '../core/src'}"},
            [],
        ),
        (SINGLE | {"test/a.js": "require('../dist/a')"}, ["npm run build"]),
        (SINGLE | {"test/a.js": "require('..')"}, ["npm run build"]),
        (SINGLE | {"test/a.js": "import a from 'a'"}, ["npm run build"]),
        (SINGLE | {"test/a.js": "import 'a'", "vite.config.js": "alias: {\n a: './src'"}, []),
        (SINGLE | {"test/a.js": "import 'a'", "vite.config.js": "alias: {\n a: './dist'"}, ["npm run build"]),
        (SINGLE | {"test/a.js": "require('../src/a')", "src/a.js": ""}, []),
        (SINGLE | {"test/a.js": "require('../dist/a')", "dist/a.js": ""}, []),
    ],
)
def test_builds(files, expected):
    (gate,) = detect_gates(Files(files)).values()
    assert [" ".join(command) for command in gate.build_commands] == expected


UV_ROOT = {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["api", "libs/*"]\n'}
MEMBER = {"pyproject.toml": '[project]\ndependencies = ["pytest"]\n', "tests/test_a.py": PLAIN}


@pytest.mark.parametrize(
    ("files", "places"),
    [
        (UV_ROOT, ["api"]),
        (UV_ROOT | inside("libs/a", MEMBER) | {"libs/b/pyproject.toml": ""}, ["api", "libs/a"]),
        ({"pyproject.toml": "[tool.ruff]\n"}, ["api"]),
        (UV_ROOT | {"other/deep/test_b.py": PLAIN}, [""]),
        (UV_ROOT | {"pytest.ini": ""}, [""]),
        (UV_ROOT | {"Makefile": "test:\n\tpytest\n"}, [""]),
    ],
)
def test_python_tests_run_in_the_member_that_has_them(files, places):
    found = detected(inside("api", MEMBER) | files)
    assert list(found.values()) == [f"{place}: python3 -m pytest: pytest" for place in places]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"requirements.txt": "", "app/views/test_a.py": PLAIN}, "python3 -m pytest: pytest"),
        ({"package.json": "{}", "src/a/a.test.js": "require('node:test')"}, "node --test: node"),
        (package("vitest run") | {"bun.lock": ""}, "bun run test: vitest"),
        (package("bun test") | {"bun.lockb": "", "a.test.ts": "'bun:test'"}, "bun run test: bun"),
        (package("jest", packageManager="bun@1.2.0"), "bun run test: jest"),
    ],
)
def test_suites_beside_the_code_and_under_bun(files, expected):
    assert detected(files) == {"test": f": {expected}"}


@pytest.mark.parametrize("script", ["bun run --filter web test", "bun -F ./web test", "bun --cwd web test"])
def test_bun_reaches_the_script_of_a_member(script):
    files = package(script, workspaces=["web", "api"]) | {"bun.lock": ""}
    files |= inside("web", package("vitest run", name="web")) | inside("api", package("jest"))
    assert detected(files) == {"test": ": bun run test: vitest"}


def test_an_error_says_what_was_guessed_and_where(project):
    project.publish(UV_ROOT | inside("api", MEMBER | {"tests/conftest.py": "import absent\n"}))
    problem = project.write({"notes": "x"}).stops("tests-incomplete", "verify")["problems"][0]
    assert "'python3 -m pytest' in 'api'" in problem["message"]
