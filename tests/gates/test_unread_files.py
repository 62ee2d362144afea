"""A run stands for a tree that differs only in files that it never looked at."""

import os
import random
import shutil
from contextlib import nullcontext

import pytest
from support import CALC, PYTEST_PROJECT, script

from git_lot.rules.contract import Gate
from git_lot.runners.launch import Launch
from git_lot.runners.reads.files import Unobserved
from git_lot.runners.started_programs import Programs

pytestmark = pytest.mark.slow

CHANGES = int(os.environ.get("LOT_SEEDS", "6"))
REUSED = "reused: it read none of the changed files"
SHORT, LONG = "short\n", "a much longer text\n"


def checked(command, files=None, gate=""):
    """A project whose one gate has no runner."""
    contract = f"[gates.check]\nrun = '{command}'\nrunner = 'none'\n{gate}"
    return {".lot/contract.toml": contract, "README.md": "Hello\n", "data.txt": SHORT} | (files or {})


def python(body, files=None, gate=""):
    source = f"import os, pathlib, subprocess, sys\n{body}\n"
    return checked("python check.py", {"check.py": source} | (files or {}), gate)


def scripted(command, files=None):
    check = {"check.sh": script(f"echo 'The file size'\n{command}")}
    return python("subprocess.check_call('./check.sh')", check | (files or {}))


def test_an_edit_to_prose_costs_no_run_from_verify_to_a_moved_target(project, sandbox):
    project.publish(PYTEST_PROJECT | {"README.md": "Hello\n", "NEWS": "None\n"})
    project.git("checkout", "-q", "-b", "work")
    first = project.write({"calc.py": f"{CALC}# more\n"}).passes("verify")
    second = project.write({"README.md": "Hello again\n"}).passes("done", "-m", "Work")
    (gate,) = [gate for gate in second["gates"] if gate["on"] == "candidate"]
    assert (second.ran, gate["why"]) == ([], REUSED)
    assert (gate["tree"], gate["ran_tree"]) == (second["tree"], first["tree"])
    project.clone("other").publish({"NEWS": "Some\n"})
    landed = project.passes("land")
    assert ("test", "landing") not in landed.ran
    assert first["tree"] in {gate["ran_tree"] for gate in landed["gates"]}


LOOKS = {
    "read": python("assert open('data.txt').read() == 'short\\n'"),
    "size": python("assert os.path.getsize('data.txt') == 6"),
    "size by index": python("assert os.stat('data.txt')[6] == 6"),
    "size in a listing": python("assert [e.stat().st_size for e in os.scandir() if 'txt' in e.name] == [6]"),
    "seek": python("assert open('data.txt', 'rb').seek(0, 2) == 6"),
    "mmap": python("import mmap; assert mmap.mmap(os.open('data.txt', 0), 0, prot=1)[:1] == b's'"),
    "link": python("os.symlink(os.path.abspath('data.txt'), 'l'); assert os.stat('l').st_size == 6"),
    "child": python("subprocess.run('grep -q short data.txt', shell=True, check=True)"),
    "child that stats": python("assert b'6' in subprocess.check_output(['wc', '-c', 'data.txt'])"),
    "child that counts lines": python(
        "assert int(subprocess.check_output('grep short data.txt | wc -l', shell=True)) == 1"
    ),
    "isolated child": python(
        "subprocess.check_call([sys.executable, '-I', '-c', 'import os; exit(os.stat(\"data.txt\")[6] - 6)'])"
    ),
    "git objects": python("assert b'short' in subprocess.check_output(['git', 'show', 'HEAD:data.txt'])"),
    "git index": python("subprocess.check_call(['git', 'grep', '--cached', 'short', 'data.txt'])"),
    "libgit2": python(
        "import pygit2; subprocess.run(['git', 'ls-files'])\n"
        "assert pygit2.Repository('.').revparse_single('HEAD:data.txt').size == 6"
    ),
    "script": scripted("grep -q short data.txt"),
    "ls": scripted("ls -l data.txt | grep -q ' 6 '"),
    "ls in a variable": scripted("tool=ls\n$tool -l data.txt | grep -q ' 6 '"),
    "ls in a sourced file": scripted(". ./library", {"library": "ls -l data.txt | grep -q ' 6 '"}),
    "find": scripted("find data.txt -size -9c | grep -q ."),
    "newer": scripted("test ! data.txt -nt check.sh"),
    "make": checked("make out.txt", {"Makefile": "out.txt: data.txt\n\tfalse\n", "out.txt": "made\n"}),
}
# The gate may have seen any file.
NEVER_REUSED = {
    "child that stats",
    "isolated child",
    "git objects",
    "git index",
    "libgit2",
    "ls",
    "ls in a variable",
    "ls in a sourced file",
    "make",
    "find",
    "newer",
}


@pytest.mark.parametrize("way", LOOKS)
def test_any_look_at_a_file_ends_reuse(project, way):
    project.publish(LOOKS[way])
    project.write({"README.md": "One\n"}).passes("verify")
    assert bool(project.write({"README.md": "Two\n"}).passes("verify").ran) == (way in NEVER_REUSED)
    project.write({"data.txt": LONG}).stops("exit-status", "verify")


def test_only_a_change_of_content_is_passed_over(project):
    project.publish(scripted("test -s data.txt", files={"other.txt": "x"}))
    project.write({"README.md": "One\n"}).passes("verify")
    assert not project.write({"data.txt": LONG}).passes("verify").ran
    project.write({"data.txt": ""}).stops("exit-status", "verify")
    assert project.write({"data.txt": LONG, "new.txt": "x"}).passes("verify").ran
    assert project.write({"other.txt": None}).passes("verify").ran
    (project / "new.txt").chmod(0o755)
    assert project.passes("verify").ran


@pytest.mark.parametrize(
    "files",
    [
        PYTEST_PROJECT
        | {".lot/contract.toml": "[gates.check]\nrun = 'pytest'\nstrict = true", "README.md": "x"},
        checked("./check.sh", {"check.sh": script("true")}),
    ],
    ids=["strict", "script"],
)
def test_other_gates_run_on_every_tree(project, files):
    project.publish(files)
    project.write({"README.md": "One\n"}).passes("verify")
    assert ("check", "candidate") in project.write({"README.md": "Two\n"}).passes("verify").ran


def test_a_newer_failure_ends_the_reuse_of_an_older_pass(project, tmp_path):
    project.publish(python(f"assert not os.access({str(tmp_path / 'broken')!r}, os.F_OK)"))
    project.write({"README.md": "One\n"}).passes("verify")
    (tmp_path / "broken").touch()
    project.write({"README.md": "Two\n"}).stops("exit-status", "verify", "--no-cache")
    for text in ("One\n", "Three\n"):
        project.write({"README.md": text}).stops("exit-status", "verify")


def test_what_filled_a_build_counts_in_later_runs(project):
    build = "import os\nif not os.path.exists('out'):\n    open('out', 'w').write(open('data.txt').read())"
    files = {"make_out.py": build, "code.txt": "1", ".gitignore": "out\n"}
    body = "open('code.txt').read(); assert open('out').read() == 'short\\n'"
    project.publish(python(body, files, gate="build = ['python make_out.py']"))
    for code in "23":
        assert project.write({"code.txt": code}).passes("verify").ran
    assert not project.write({"README.md": "One\n"}).passes("verify").ran
    assert project.write({"data.txt": LONG}).lot("verify").ran


@pytest.mark.parametrize(
    ("command", "is_observed"),
    [
        ("# du is not used\nPATH=tools:$PATH python -m pytest | tee out", True),
        ("du -s .", False),
        (f"{shutil.which('du')} -s .", False),
        ("env -i python check.py", False),
        ("python -B -I check.py", False),
        ("PYTHONPATH=src python check.py", False),
        ("PATH=/usr/bin", False),
        ("python src/du/check.py", True),
        ("echo du && python check.py", True),
        ("echo du -s . | sh", False),
        ("cat data.txt > copy", False),
    ],
)
def test_each_program_that_a_script_names_counts_as_run(tmp_path, command, is_observed):
    programs = Programs(Launch(Gate("true"), [], {}, tmp_path, tmp_path, tmp_path), os.defpath.split(":"))
    programs.add_command("python", "python check.py")
    programs.add_file("check.sh", script(command).encode(), is_executable=True)
    with nullcontext() if is_observed else pytest.raises(Unobserved):
        programs.check(knows_copies=False)


SEEDED_TESTS = """\
import glob, os, subprocess

import calc


def test_code():
    assert "bad" not in calc.VALUE


def test_config():
    assert "bad" not in open("settings.ini").read()


def test_data():
    assert not any("bad" in open(path).read() for path in glob.glob("data/*"))


def test_sizes():
    assert all(entry.stat().st_size < 12 for entry in os.scandir("sized"))


def test_child():
    assert subprocess.run(["grep", "-rq", "bad", "searched"]).returncode == 1


def test_names():
    assert not glob.glob("docs/*7*")
"""
FOLDERS = ("data", "sized", "searched", "docs")


def random_change(chance, project):
    """Mostly edits of prose, between which the run is reused. A bad text is long, or as long as a good one."""
    number = chance.randrange(100, 1000)
    text = chance.choice([f"fine{number}"] * 4 + [f"bad {number}", f"bad and long {number}"])
    folder = chance.choice(FOLDERS)
    spare = sorted(f"{folder}/{name}" for name in os.listdir(project / folder) if name != "kept")
    changes = [{"README.md": text}, {"docs/kept": text}, {"unused.py": text}] * 2
    changes += [{"calc.py": f"VALUE = {text!r}\n"}, {"settings.ini": text}, {f"{folder}/kept": text}] * 2
    changes += [{f"{folder}/{number}": text}]
    for path in spare[:1]:
        changes += [{path: None}, {path: None, f"{chance.choice(FOLDERS)}/{number}b": text}]
    return chance.choice(changes)


def test_the_verdict_is_that_of_a_plain_run(project, tmp_path):
    files = {f"{folder}/{name}": "fine" for folder in FOLDERS for name in ("kept", "spare")}
    files |= {"calc.py": "VALUE = ''\n", "tests/test_calc.py": SEEDED_TESTS, "unused.py": "fine"}
    files |= {"settings.ini": "fine", "README.md": "fine"}
    project.publish(PYTEST_PROJECT | files | checked("python -m pytest -q"))
    # With its own ledger and checkouts, so that it neither ends a reuse nor warms a cache.
    plain, chance, reused = project.clone("plain"), random.Random(0), 0
    for number in range(CHANGES):
        change = random_change(chance, project)
        if chance.random() < 0.1:
            project.run("rm", "-rf", str(tmp_path / "cache"))
        answer, expected = (
            project.write(change).lot("verify"),
            plain.write(change).lot("verify", "--no-cache"),
        )
        assert (answer["verdict"], answer.codes) == (expected["verdict"], expected.codes), (number, change)
        reused += any(gate["why"] == REUSED for gate in answer["gates"])
        for copy in (project, plain):
            if answer["verdict"] == "pass":
                copy.git("add", "-A")
            else:
                copy.git("checkout", "-q", ".")
                copy.git("clean", "-qfd")
    assert reused
