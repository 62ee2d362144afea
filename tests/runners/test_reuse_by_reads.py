"""Each runner's run is reused after an edit to prose, and not after one to a file whose size a test took."""

import json

import pytest
from support import ROOT

pytestmark = pytest.mark.needs(".tools/node", "cargo", "go", "node", "npm")

TOOLS = (ROOT / ".tools/node/node_modules").resolve()
SIZE_IN_NODE = 'require("assert").equal(require("fs").statSync("data.txt").size, 6)'
SIZE_IN_MODULE = 'if ((await (await import("node:fs/promises")).stat("data.txt")).size !== 6) throw Error()'
SIZE_IN_GO = 'if status, _ := os.Stat("data" + ".txt"); status.Size() != 6 { t.Fail() }'


def package(command, test):
    return {"package.json": json.dumps({"scripts": {"test": command}}), "test/a.test.js": test}


PROJECTS = {
    "node": package("node --test", f'require("node:test")("a", () => {SIZE_IN_NODE})'),
    "jest": package("jest", f'test("a", () => {SIZE_IN_NODE})'),
    "vitest": package(
        "vitest run --globals --pool=threads", f'test("a", async () => {{ {SIZE_IN_MODULE} }})'
    ),
    "mocha": package(
        "NODE_OPTIONS=--no-warnings mocha",
        f'it("a", () => require("child_process").execFileSync("node", ["-e", `{SIZE_IN_NODE}`]))',
    ),
    "go": {
        "go.mod": "module m\ngo 1.21\n",
        "a_test.go": f'package m\nimport ("os"; "testing")\nfunc TestA(t *testing.T) {{ {SIZE_IN_GO} }}\n',
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("runner", PROJECTS)
def test_a_run_is_reused_until_a_file_that_it_looked_at_changes(project, runner):
    files = {
        ".gitignore": "node_modules\n",
        "README.md": "Hello\n",
        "data.txt": "short\n",
    }
    project.publish(files | PROJECTS[runner])
    if runner in ("jest", "vitest", "mocha"):
        (project / "node_modules").symlink_to(TOOLS)
    project.write({"README.md": "One\n"}).passes("verify")
    # A new file makes it run again, now with warm caches.
    assert project.write({"new.txt": "x"}).passes("verify").ran
    assert not project.write({"README.md": "Two\n"}).passes("verify").ran
    project.write({"data.txt": "a longer text\n"}).stops("test-failed", "verify")


def test_a_node_that_has_lost_our_hook_is_not_taken_for_watched(project):
    contract = "[gates.check]\nrun = 'npm test'\nrunner = 'none'"
    files = package("NODE_OPTIONS= node test/a.test.js", SIZE_IN_NODE)
    project.publish(files | {".lot/contract.toml": contract, "data.txt": "short\n"})
    project.write({"data.txt": "other\n"}).passes("verify")
    project.write({"data.txt": "a longer text\n"}).stops("exit-status", "verify")
