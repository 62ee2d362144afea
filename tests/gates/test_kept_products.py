"""What earlier runs built changes no verdict, and the builds of dependencies stay."""

import shlex
import subprocess
import sys

import pytest
from support import CALC, PYTEST_PROJECT


@pytest.fixture
def built(tmp_path):
    """Gives the names that builds have written to the file `built` since it was last asked."""

    def names():
        (tmp_path / "built").touch()
        found = (tmp_path / "built").read_text().split()
        (tmp_path / "built").write_text("")
        return sorted(set(found))

    return names


def manifest(name, rest=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n{rest}'


def publish_crate(project, files):
    project.write({".gitignore": "target/\n"} | files).run("cargo", "generate-lockfile", "--offline")
    project.publish({})


@pytest.mark.needs("cargo")
def test_cargo_builds_again_what_a_macro_or_a_build_script_read(project):
    read = 'std::fs::read_to_string(std::env::var("CARGO_MANIFEST_DIR").unwrap() + "/{}").unwrap()'
    write = 'std::fs::write(std::env::var("OUT_DIR").unwrap() + "/flag", "").unwrap()'
    publish_crate(
        project,
        {
            "Cargo.toml": manifest("app", '[dependencies]\nmy-macro = { path = "target-macro" }'),
            "target-macro/Cargo.toml": manifest("my-macro", "proc-macro = true"),
            "target-macro/src/lib.rs": "use proc_macro::TokenStream as T;\n#[proc_macro]\n"
            f"pub fn value(_: T) -> T {{ {read.format('value')}.parse().unwrap() }}",
            "build.rs": 'fn main() { println!("cargo:rerun-if-changed=build.rs");\n'
            f'if {read.format("switch")} == "on" {{ {write} }} }}',
            "src/lib.rs": "#[test]\nfn all() { assert_eq!(my_macro::value!(), 1);\n"
            'assert!(std::fs::read(concat!(env!("OUT_DIR"), "/flag")).is_ok());\n'
            'std::fs::create_dir("target/left").unwrap(); std::fs::create_dir("target/debug/left").unwrap(); }',
            "value": "1",
            "switch": "on",
        },
    )
    project.passes("verify")
    project.write({"value": "2"}).stops("test-failed", "verify")
    project.write({"value": "1 + 0"}).passes("verify")
    project.write({"switch": "off"}).stops("test-failed", "verify")


@pytest.mark.needs("cargo")
def test_cargo_keeps_a_dependency_until_it_changes_or_no_cache_is_given(project, sandbox, tmp_path, built):
    beside = 'std::env::var("OUT_DIR").unwrap() + "/../../../library"'
    publish_crate(
        project,
        {
            "Cargo.toml": manifest("app", '[dependencies]\ndep = "0.1"'),
            ".cargo/config.toml": 'source.crates-io.replace-with = "v"\nsource.v.directory = "vendor"',
            "vendor/dep/.cargo-checksum.json": '{"files": {}}',
            "vendor/dep/Cargo.toml": manifest("dep"),
            "vendor/dep/build.rs": f'fn main() {{ std::fs::write("{tmp_path}/built", "dep").unwrap();\n'
            f'std::fs::write({beside}, "").unwrap(); }}',
            "vendor/dep/src/lib.rs": "pub const ONE: u8 = 1;",
            "src/lib.rs": '#[test]\nfn one() { std::fs::read("target/debug/library").unwrap();\n'
            "assert_eq!(dep::ONE, 1); }",
        },
    )
    project.passes("verify")
    assert built() == ["dep"]
    assert project.write({"new": ""}).passes("verify").ran
    assert built() == []
    project.passes("verify", "--no-cache")
    assert built() == ["dep"]
    project.write({"vendor/dep/src/lib.rs": "pub const ONE: u8 = 2;"}).stops("test-failed", "verify")


@pytest.mark.slow
@pytest.mark.needs("cc", "cmake", "ctest", "ninja")
@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_cmake_keeps_objects_and_makes_the_rest_again(project, tmp_path, built, monkeypatch, generator):
    monkeypatch.setenv("CMAKE_GENERATOR", generator)
    lists = """
        cmake_minimum_required(VERSION 3.20)
        project(calc C)
        set(CMAKE_C_COMPILER_LAUNCHER ${CMAKE_SOURCE_DIR}/note.sh)
        enable_testing()
        add_custom_command(OUTPUT made.c COMMAND cp ${CMAKE_SOURCE_DIR}/unlisted.c made.c)
        include_directories(first second)
        add_executable(sums sums.c other.c made.c)
        add_test(sums sums)
        add_test(clean mkdir left)
    """
    files = {
        ".gitignore": "build/\n",
        "CMakeLists.txt": lists,
        "note.sh": f'#!/bin/sh\nfor last; do :; done\necho "${{last##*/}}" >>{tmp_path}/built\nexec "$@"\n',
        "sums.c": '#include "zero.h"\nextern int made;\nint main(void) { return ZERO + made; }\n',
        "other.c": "int other;\n",
        "unlisted.c": "int made = 0;\n",
        "second/zero.h": "#define ZERO 0\n",
    }
    project.publish(files)
    project.passes("verify")
    assert built() == ["made.c", "other.c", "sums.c"]
    project.write({"second/zero.h": "#define ZERO 1\n"}).stops("test-failed", "verify")
    assert built() == ["made.c", "sums.c"]
    project.write({"second/zero.h": "#define ZERO (0)\n"}).passes("verify")
    project.write({"unlisted.c": "int made = 1;\n"}).stops("test-failed", "verify")
    project.write({"unlisted.c": "int made = (0);\n"}).passes("verify")
    project.write({"first/zero.h": "#define ZERO 1\n"}).stops("test-failed", "verify")


@pytest.mark.needs("cc", "go")
def test_go_builds_again_with_a_header_from_another_folder(project, monkeypatch):
    monkeypatch.setenv("CC", "cc")
    project.publish(
        {
            "go.mod": "module example.com/calc\n\ngo 1.20\n",
            "include/one.inc": "#define ONE 1\n",
            "calc/calc.go": 'package calc\n\n// #include "../include/one.inc"\nimport "C"\n\nvar One = C.ONE\n',
            "calc/calc_test.go": 'package calc\n\nimport "testing"\n\n'
            "func TestOne(t *testing.T) {\n\tif One != 1 {\n\t\tt.Fail()\n\t}\n}\n",
        }
    )
    project.passes("verify")
    project.write({"include/one.inc": "#define ONE 2\n"}).stops("test-failed", "verify")


@pytest.mark.slow
@pytest.mark.parametrize("file", ["strict.txt", "settings/__init__.py"])
def test_bytecode_hides_no_warning_that_has_become_an_error(project, file):
    conftest = f"import warnings\nif 'yes' in open('{file}').read():\n    warnings.simplefilter('error')\nimport odd\n"
    project.publish(PYTEST_PROJECT | {"conftest.py": conftest, "odd.py": "assert (1, 2)\n", file: "# no"})
    project.passes("verify")
    assert project.write({file: "# yes"}).lot("verify")["verdict"] == "fail"


def test_bytecode_stays_after_an_edit_of_a_module_but_not_with_no_cache(project, tmp_path):
    note = f"import os\nopen('{tmp_path}/kept', 'w').write(str(os.path.isdir('tests/__pycache__')))\n"
    project.publish(PYTEST_PROJECT | {"conftest.py": note})
    project.passes("verify")
    project.write({"calc.py": "def add(a, b):\n    return b + a\n", "NEWS.md": "", "new.py": ""}).passes(
        "verify"
    )
    assert (tmp_path / "kept").read_text() == "True"
    project.passes("verify", "--no-cache")
    assert (tmp_path / "kept").read_text() == "False"


def test_bytecode_keeps_no_removed_folder_importable(project):
    project.publish(
        PYTEST_PROJECT
        | {"conftest.py": "import old\ntry: import old.a\nexcept ImportError: pass", "old/a.py": ""}
    )
    project.passes("verify")
    assert project.write({"old/a.py": None}).lot("verify")["verdict"] == "fail"


def verify_on_overlay(project, home, tmp_path, steps, *, redirects):
    """Return the exit status of each `verify` among the steps, with the home directory as a lower layer."""
    for name in ("upper", "work"):
        (tmp_path / name).mkdir()
    layers = [str(path) for path in (home, tmp_path / "upper", tmp_path / "work")]
    options = "lowerdir={},upperdir={},workdir={},redirect_dir=on".format(*layers)
    mount = shlex.join(["mount", "-t", "overlay", "-o", options, "overlay", str(home)])
    start = ["bwrap", "--dev-bind", "/", "/", "--overlay-src", layers[0], "--overlay", *layers[1:], layers[0]]
    start = ["unshare", "-m", "sh", "-c", f'{mount} && exec "$@"', "sh"] if redirects else start
    verify = "verify() { git lot verify >&2; echo $?; }"
    return project.run(*start, "sh", "-c", f"{verify}; {steps}").stdout.split()


@pytest.mark.slow
@pytest.mark.needs("bubblewrap")
@pytest.mark.skipif(sys.platform != "linux", reason="overlays exist only on Linux")
@pytest.mark.parametrize("redirects", [False, True], ids=["bubblewrap", "redirects"])
def test_a_cache_in_a_lower_layer_changes_no_verdict(project, home, tmp_path, monkeypatch, redirects):
    if redirects and subprocess.run(["unshare", "-m", "true"], capture_output=True, check=False).returncode:
        pytest.skip("only root may mount an overlay that renames lower folders")
    monkeypatch.setenv("GIT_LOT_CACHE_DIR", str(home / "cache"))
    project.git("config", "lot.sandbox", "none")
    check = "import subprocess\nassert subprocess.check_output(['cat', 'data']) == b'good'\n"
    project.publish(PYTEST_PROJECT | {"data": "good"})
    project.passes("verify")
    project.write({"check.py": check, "calc.py": f"import check\n{CALC}"})
    steps = "verify; printf evil >data; verify"
    assert verify_on_overlay(project, home, tmp_path, steps, redirects=redirects) == ["0", "1"]
