"""Borrowed build output, and the folders that Bundler and Composer install in."""

import pytest
from runners.direct import Files
from runners.environments.samples import package
from support import gated, script

from git_lot.runners.environments.built_output import sources_of


def test_output_that_is_older_than_a_changed_source_is_stale(project):
    project.publish(
        gated("grep good core/dist/index.js", contract='borrow = ["dist/"]')
        | {
            ".gitignore": "dist/\n",
            "core/package.json": package("core", main="./dist/index.js"),
            "core/src/index.js": "good\n",
            "core/src/more.js": "",
            "core/dist/index.js": "good\n",
        }
    )
    project.write({"core/src/index.test.js": "", "core/README.md": ""}).passes("verify")
    answer = project.write({"core/src/index.js": "good too\n"}).stops("environment-stale", "verify")
    assert answer["problems"][0]["path"] == "core/src/index.js"
    project.write({"core/dist/index.js": "good too\n"}).passes("verify")
    project.write({"core/src/more.js": None}).stops("environment-stale", "verify")


def test_sources_that_the_inputs_leave_out_are_not_taken_for_removed(project):
    files = gated(
        "grep good core/dist/index.js", contract='borrow = ["dist/"]', gate='inputs = ["/check.sh", "/a.txt"]'
    )
    core = {"core/package.json": package("core", main="./dist/index.js"), "core/src/index.js": "good\n"}
    project.publish(files | core | {".gitignore": "dist/\n"})
    project.write({"core/dist/index.js": "good\n", "a.txt": "two\n"}).git("add", "a.txt")
    project.passes("verify", "--staged")


def test_prepared_output_is_built_again_from_changed_sources(project):
    files = gated("grep good dist/index.js", contract='borrow = ["dist/"]', gate='prepare = "./prepare.sh"')
    files["prepare.sh"] = script("mkdir dist && cp index.js dist")
    project.publish(files | {"package.json": package("a", main="dist/index.js"), "index.js": "good\n"})
    project.write({"a.txt": "two\n"}).passes("verify")
    project.write({"index.js": "bad\n"}).stops("exit-status", "verify")


@pytest.mark.parametrize(
    ("output", "sources"),
    [
        ("a/esm", ["a/index.ts"]),
        ("b/dist", ["b/src/data.json", "b/src/x.ts"]),
        ("po/de.mo", ["po/de.po"]),
        ("a/.env", []),
        ("b/fixtures", []),
    ],
)
def test_the_sources_of_a_borrowed_path(output, sources):
    others = (
        "a/index.ts a/index.test.ts a/vite.config.ts a/inner/x.ts b/src/x.ts b/src/data.json b/y.ts po/de.po"
    )
    files = dict.fromkeys(others.split(), "") | {
        "a/package.json": package("a", exports={".": {"import": "./esm/index.js"}}),
        "a/inner/package.json": "{}",
        "b/package.json": package("b", scripts={"build": "tsc"}),
    }
    assert sorted(sources_of(Files(files), output)) == sources


def test_what_bundler_and_composer_installed_is_borrowed(project, sandbox):
    installed = "-e .bundle/config -a -e vendor/bundle/gem.rb -a -e web/vendor/autoload.php"
    files = gated(f"cd .. && test {installed} -a ! -e vendor/other", gate='cwd = "web"')
    files["web/check.sh"] = files.pop("check.sh")
    project.publish(files | {".gitignore": "vendor/\n.bundle/\n", "Gemfile": "", "web/composer.json": "{}"})
    paths = (".bundle/config", "vendor/bundle/gem.rb", "vendor/other", "web/vendor/autoload.php", "b.txt")
    project.write(dict.fromkeys(paths, "")).passes("verify")
