"""Reading lockfiles, and judging their changes by what is installed."""

import json

import pytest

from git_lot.runners.environments.lockfile_fit import compare
from git_lot.runners.environments.lockfiles import parse_lockfile
from git_lot.runners.javascript.packages import BUN, NPM, PNPM, YARN
from git_lot.runners.packages import LockedPackage
from git_lot.runners.python.packages import UV

A, B = {"version": "1.0"}, {"version": "2.0"}
JSON = {
    "npm": {"packages": {"": {}, "node_modules/@s/a": A, "node_modules/x": B | {"name": "b"}}},
    "npm 6": {"dependencies": {"@s/a": A | {"dependencies": {"b": B}}}},
    "bun": {"packages": {"@s/a": ["@s/a@1.0", "", {"dependencies": {"absent": "1"}}], "x": ["b@2.0"]}},
    "pipenv": {"_meta": {"sources": []}, "default": {"@s/a": {"version": "==1.0"}}, "develop": {"b": B}},
    "composer": {"packages": [A | {"name": "@s/a"}], "packages-dev": [B | {"name": "b"}]},
}
LOCKFILES = {name: json.dumps(lock, indent=2) for name, lock in JSON.items()} | {
    "uv": '[[package]]\nversion = "1.0"\nname = "@s/a"\n[[package]]\n  name="b"\n  version="2.0"\n',
    "pnpm": "importers:\n  .:\n    dependencies:\n      x: {version: b@2.0}\npackages:\n  '@s/a@1.0': {}\n",
    "pnpm 7": "packages:\n  /@s/a/1.0_b@2.0: {}\n  /b/2.0: {}\n",
    "yarn": '__metadata: {}\n"@s/a@npm:^1, @s/a@npm:1":\n  version: 1.0\n"x@npm:b@2":\n  version: 2.0\n',
    "yarn 1": '"@s/a@^1":\n  dependencies:\n    version "9"\n  version "1.0"\n\nb@2, "x@npm:b@2":\n  version "2.0"\n',
    "bundle": "GEM\n  specs:\n    @s/a (1.0-x86_64-linux)\n      absent (= 1)\n    b (2.0)\n",
}


@pytest.mark.parametrize("name", LOCKFILES)
def test_the_layout_of_a_lockfile_does_not_matter(name):
    manager, text = name.split()[0], LOCKFILES[name]
    packages = parse_lockfile(manager, text.encode())
    assert {package[:2] for package in packages} == {("@s/a", "1.0"), ("b", "2.0")}
    layouts = ["\ufeff" + text.replace("\n", "\r\n")]
    if name in JSON:
        layouts.append(json.dumps(JSON[name], sort_keys=True))
    if name not in ("pnpm", "pnpm 7", "yarn"):  # YAML allows no tabs.
        layouts.append(text.replace("  ", "\t"))
    assert {parse_lockfile(manager, layout.encode()) for layout in layouts} == {packages}


@pytest.mark.parametrize("name", LOCKFILES)
def test_a_lockfile_with_a_conflict_is_unreadable(name):
    text = f"<<<<<<< ours\n{LOCKFILES[name]}\n=======\n>>>>>>> theirs\n"
    assert parse_lockfile(name.split()[0], text.encode()) is None


def unfit(manager, before, now, *installed):
    locked, earlier = (parse_lockfile(manager.name, text.encode()) for text in (now, before))
    return compare(manager, locked, earlier, [LockedPackage(*package.split()) for package in installed]).unfit


def yarn(first, second):
    return f'{first}:\n  version "1"\n{second}:\n  version "2"\n'


def bun(first, second):
    return json.dumps({"packages": dict.fromkeys(first, ("a@1",)) | dict.fromkeys(second, ("a@2",))})


def npm(first, second):
    places = dict.fromkeys(first, "1") | dict.fromkeys(second, "2")
    return json.dumps({"packages": {f"{at}node_modules/a": {"version": places[at]} for at in places}})


@pytest.mark.parametrize(
    ("manager", "before", "swapped", "used_once_more"),
    [
        (YARN, yarn("a@1, a@*", "a@2"), yarn("a@1", "a@2, a@*"), yarn("a@1, a@*", "a@2, a@^2")),
        (BUN, bun(["a"], ["b/a"]), bun(["b/a"], ["a"]), bun(["a"], ["b/a", "c/a"])),
        (NPM, npm([""], ["b/"]), npm(["b/"], [""]), npm([""], ["b/", "c/"])),
    ],
)
def test_no_version_proves_a_swap(manager, before, swapped, used_once_more):
    assert unfit(manager, before, swapped, "a 1", "a 2")
    assert not unfit(manager, before, used_once_more, "a 1", "a 2")


@pytest.mark.parametrize(("marker", "is_needed"), [("== 'win32'", False), ("!= 'win32'", True)])
def test_a_new_package_for_another_platform_need_not_be_installed(marker, is_needed):
    app = '[[package]]\nname = "app"\nversion = "1"\n'
    added = f'dependencies = [{{name = "a", marker = "sys_platform {marker}"}}]\n{app.replace("app", "a")}'
    assert bool(unfit(UV, app, app + added, "app 1")) == is_needed


def test_pnpm_must_drop_a_dependency_that_another_package_still_needs():
    indirect = "packages:\n  a@1: {}\n"
    assert unfit(PNPM, f"{indirect}dependencies:\n  a: {{version: 1}}\n", indirect, "a 1")
