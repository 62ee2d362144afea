"""Our code inside node notes what a test asks for, and the test can't tell that it is there."""

import json
import shlex
import subprocess
import sys

import pytest
from runners.direct import observed_run, outcomes, run
from runners.javascript.test_javascript_tasks import COMMANDS, each_runner, failures, suite
from runners.projects import package

from git_lot.rules.reports import Part, Task

pytestmark = [pytest.mark.slow, pytest.mark.needs(".tools/node", "node", "npm")]

# `spy` replaces every function of some objects, and counts the calls. It fails at one that a hook makes itself.
SPIES = """
const real = require("vm").runInThisContext("globalThis"); // Jest gives a test other globals
const fs = require("fs"), { apply, construct, getOwnPropertyDescriptor, ownKeys } = Reflect;
const { appendFileSync } = fs, RealError = real.Error, blame = `${__dirname}/blame`;
let isBusy = false;
function hear(label, counts) {
  if (isBusy) return;
  isBusy = true;
  counts[label] = (counts[label] ?? 0) + 1;
  const { prepareStackTrace, stackTraceLimit } = RealError;
  RealError.prepareStackTrace = (_, sites) => sites;
  RealError.stackTraceLimit = 3;
  const isHook = new RealError().stack[2]?.getFileName?.()?.includes("scratch space");
  Object.assign(RealError, { prepareStackTrace, stackTraceLimit });
  if (isHook) appendFileSync(blame, `${label}\\n`);
  isBusy = false;
  if (isHook) throw new Error(`a hook called ${label}`);
}
exports.spy = (holders) => {
  const counts = { __proto__: null }, undo = [];
  isBusy = true;
  for (const [label, holder] of Object.entries(holders)) for (const name of ownKeys(holder)) {
    const { value, writable } = getOwnPropertyDescriptor(holder, name);
    if (typeof value !== "function" || !writable || typeof name !== "string" || /^[A-Z]|ctor$/.test(name)) continue;
    holder[name] = new Proxy(value, { apply: (...call) => (hear(`${label}.${name}`, counts), apply(...call)) });
    undo.push(() => (holder[name] = value));
  }
  isBusy = false;
  return () => { isBusy = true; undo.forEach((each) => each()); isBusy = false; return counts; };
};
const names = ["fs", "fs/promises", "path", "url", "util", "os", "timers", "console"];
exports.modules = Object.fromEntries(names.map((name) => [name, require(name)]));
Object.assign(exports.modules, { process: real.process, json: real.JSON, date: real.Date });
// mock-fs replaces the binding.
exports.innards = { binding: real.process.binding("fs"), object: real.Object, reflect: real.Reflect };
for (const name of ["Array", "String", "Set", "Map", "RegExp", "Promise"]) exports.innards[name] = real[name].prototype;
"""
SPYING = """
const fs = require("fs"), { spawnSync } = require("child_process"), { spy, modules, innards } = require("../spies.js");
const act = (name) => {
  fs.readFileSync(`${name}.txt`);
  fs.statSync(`${name}.txt`).size;
  fs.readdirSync("..");
  spawnSync("true", [name]);
};
it("counts", () => {
  act("first");
  const stop = spy({ ...modules, ...innards });
  act("second");
  fs.writeFileSync("counts.json", JSON.stringify(stop()));
});
it("leaves its spies behind", () => void spy(modules));
it("fails among them", () => { act("third"); assert.equal(1, 2); });
"""


def notes(tmp_path):
    """Return the facts of the one run below `tmp_path`, with paths from the folder above its checkout."""
    (results,) = tmp_path.glob("*/scratch space/results")
    assert not (results / "lost").exists()
    text = "".join(file.read_text() for file in results.glob("*.asked"))
    fields = text.replace(f"{results.parents[1]}/", "").replace("check out/", "./").split("\0")
    return set(zip(fields[::3], fields[1::3], fields[2::3], strict=False))


@each_runner
def test_spies_count_what_they_count_by_hand_and_no_note_is_lost(tmp_path, runner):
    files = suite(runner, a=SPYING) | {"spies.js": SPIES, "first.txt": "", "second.txt": "", "third.txt": ""}
    report = run(tmp_path, files, COMMANDS[runner])
    assert outcomes(report) == {
        "counts": "passed",
        "leaves its spies behind": "passed",
        "fails among them": "failed",
    }
    assert failures(report)["fails among them"].startswith("test/a.test.js:")
    assert {("read", f"./{name}.txt", "./spies.js") for name in ("second", "third")} <= notes(tmp_path)
    assert {"true second", "true third"} <= {name for kind, _, name in notes(tmp_path) if kind == "started"}
    (root,) = tmp_path.glob("*/check out")
    assert not (root / "blame").exists()
    in_gate = json.loads((root / "counts.json").read_text())
    (root / "counts.json").unlink()
    subprocess.run(shlex.split(COMMANDS[runner]), cwd=root, capture_output=True)
    assert in_gate == json.loads((root / "counts.json").read_text())


def test_wrapped_functions_keep_their_looks(tmp_path):
    script = """const looks = [fs, fs.promises, child_process, worker_threads].flatMap((holder) =>
      Object.keys(holder).filter((key) => /^[a-z]|Worker/.test(key)).map((key) => holder[key])
        .filter((value) => typeof value == "function")
        .map((value) => [value.name, value.length, Reflect.ownKeys(value).map(String)]));
    fs.writeFileSync("looks", JSON.stringify(looks));"""
    run(tmp_path, {"a": ""}, ("node", "-e", script))
    subprocess.run(["node", "-e", script], cwd=tmp_path, check=True)
    assert next(tmp_path.glob("*/check out/looks")).read_text() == (tmp_path / "looks").read_text()


READING = """
it("reads", async () => {
  const fs = require("fs");
  calc.load("by-code.txt");
  await fs.promises.readFile("promised.txt");
  await new Promise((done) => fs.createReadStream("streamed.txt").on("close", done).resume());
  assert.throws(() => fs.openSync("../.hidden/absent"));
  fs.writeFileSync("written.txt", Buffer.from("x"));
  fs.readdirSync("../.hidden");
  require("../../.hidden/required.js");
  const thread = new (require("worker_threads").Worker)("./thread.mjs");
  await new Promise((done) => thread.on("exit", done));
});
"""


@each_runner
def test_each_read_is_noted_with_its_reader(tmp_path, runner):
    outside = ["../.hidden/required.js", "../.hidden/imported.mjs", "../.hidden/data"]
    files = suite(runner, a=READING) | dict.fromkeys(
        ["by-code.txt", "promised.txt", "streamed.txt", *outside], ""
    )
    files["calc.js"] = "exports.load = (name) => require('fs').readFileSync(name);"
    files["thread.mjs"] = (
        "import '../.hidden/imported.mjs'; import { readFileSync } from 'fs'; readFileSync('../.hidden/data');"
    )
    assert outcomes(run(tmp_path, files, COMMANDS[runner])) == {"reads": "passed"}
    found, test = notes(tmp_path), "./test/a.test.js"
    assert {fact[1:] for fact in found if fact[0] == "read" and fact[2]} == {
        ("./by-code.txt", "./calc.js"),
        ("./promised.txt", test),
        ("./streamed.txt", test),
        (".hidden/absent", test),
        (".hidden/data", "./thread.mjs"),
    }
    assert {
        ("loaded", path, "") for path in ("./calc.js", ".hidden/required.js", ".hidden/imported.mjs")
    } <= found
    assert {path for kind, path, _ in found if kind == "listed"} == {".hidden"}
    assert not {kind for kind, _, _ in found} & {"unknown", "connected", "started bare"}


SERVING = """
const listening = (server, ...place) => new Promise((done) => server.listen(...place, () => done(server.address())));
(async () => {
  const web = await listening(http.createServer((_, answer) => answer.end()), 0, "127.0.0.1");
  await fetch(`http://127.0.0.1:${web.port}`);
  const second = await listening(http2.createServer(), 0, "127.0.0.1");
  await events.once(http2.connect(`http://127.0.0.1:${second.port}`), "connect");
  await listening(net.createServer(), "socket");
  await events.once(net.connect("socket"), "connect");
  const udp = dgram.createSocket("udp4").bind(0, "127.0.0.1");
  await events.once(udp, "listening");
  udp.send("hello", 0, 2, udp.address().port, "127.0.0.1");
  child_process.execSync("true", { env: {} });
  fs.writeFileSync("ports", [web.port, second.port, udp.address().port].join(" "));
  process.exit();
})();
"""


def test_connections_are_noted(tmp_path):
    run(tmp_path, {"a": ""}, ("node", "-e", SERVING))
    ports, found = next(tmp_path.glob("*/check out/ports")).read_text().split(), notes(tmp_path)
    addresses = {f"127.0.0.1:{port}" for port in ports}
    assert {name for kind, _, name in found if kind == "connected"} == {*addresses, "./socket"}
    assert ("started bare", "/bin/sh", "/bin/sh -c true") in found


def test_a_note_that_cannot_be_written_leaves_a_mark_and_no_failure(tmp_path):
    script = """const held = [];
    try { for (;;) held.push(fs.openSync("a", "w")); } catch {}
    try { fs.readFileSync("b"); } catch (error) { fs.mkdirSync(error.code); }"""
    run(tmp_path, {"a": "", "few": 'ulimit -n 100; node -e "$1"'}, ("sh", "few", script), runner="node")
    assert list(tmp_path.glob("*/check out/EMFILE")) and list(tmp_path.glob("*/scratch space/results/lost"))


@each_runner
def test_a_runner_that_a_test_starts_adds_nothing(tmp_path, runner):
    test = f"""it("outer", () => {{
      const {{ PATH, NODE_OPTIONS }} = process.env, {{ execSync }} = require("child_process");
      for (const env of [{{ ...process.env }}, {{ PATH }}, {{ PATH, NODE_OPTIONS }}]) {{
        delete env.NODE_TEST_CONTEXT;
        assert.throws(() => execSync("{COMMANDS[runner]}", {{ cwd: "inner", env, stdio: "pipe" }}));
      }}
    }}{"" if runner in ("node", "mocha") else ", 100000"}){".timeout(0)" if runner == "mocha" else ""};"""
    inner = suite(runner, b="it('inner', () => assert.ok(false));")
    files = suite(runner, a=test) | {f"inner/{path}": text for path, text in inner.items()}
    assert outcomes(run(tmp_path, files, f"{COMMANDS[runner]} test/a.test.js")) == {"outer": "passed"}


def permission_flag():
    is_stable = subprocess.run(["node", "--permission", "-e", ""], capture_output=True).returncode == 0
    return "--permission" if is_stable else "--experimental-permission"


@pytest.mark.parametrize("starter", ["node", "script", "python", "gate"])
def test_the_permission_model_leaves_a_run_unobserved(project, starter):
    flags = f'{permission_flag()} --allow-fs-read="$PWD/*"'
    start = "require('node:test')('a', () => void require('child_process').execSync(%r));"
    files = {"cli.js": "", "start.sh": f"$(node -p process.execPath) {flags} cli.js", "README.md": "Hello"}
    if starter == "python":
        files["test_a.py"] = "import os\ndef test_a(): assert os.system('sh start.sh') == 0"
        files |= package(f"{sys.executable} -m pytest")
    elif starter == "gate":
        files |= package(f"node {flags} --allow-child-process --test a.test.js")
        files["a.test.js"] = "require('node:test')('a', () => {});"
    else:
        command = f"node {flags} cli.js" if starter == "node" else "sh start.sh"
        files |= package("node --test") | {"a.test.js": start % command}
    project.publish(files)
    project.write({"README.md": "One"}).passes("verify")
    assert project.write({"README.md": "Two"}).passes("verify").ran


def test_vitest_has_its_snapshots_and_the_data_of_its_config_in_its_footprint(tmp_path):
    test = "it('a', () => expect('hi').toMatchFileSnapshot('../output/page.html'));"
    config = (
        "import fs from 'fs'; export default { test: JSON.parse(fs.readFileSync('settings.json', 'utf8')) };"
    )
    files = suite("vitest", a=test) | {
        "vitest.config.mjs": config,
        "package-lock.json": "{}",
        ".env.example": "",
    }
    read = {
        "output/page.html": "hi",
        "settings.json": "{}",
        ".env": "A=1",
        "postcss.config.mjs": "export default {}",
    }
    report, footprint = observed_run(tmp_path, files | read, COMMANDS["vitest"])
    assert outcomes(report) == {"a": "passed"}
    assert set(footprint.harness) == {*read, "vitest.config.mjs"}


VITEST_CHECK = "class { onTestRunEnd() { process.exitCode = 1; } }"
CHECKS = {
    "mocha": ("mocha", {".mocharc.json": '{"reporter": "./check.cjs"}'}),
    "mocha option": ("mocha -R ./check.cjs", {}),
    "vitest": (
        COMMANDS["vitest"],
        {"vitest.config.mjs": "export default { test: { reporters: ['./check.mjs'] } }"},
    ),
    "vitest option": (f"{COMMANDS['vitest']} --reporter ./check.mjs", {}),
    "vitest object": (
        COMMANDS["vitest"],
        {
            "vitest.config.mjs": "import C from './check.mjs'; export default { test: { reporters: [new C()] } }"
        },
    ),
}


@pytest.mark.parametrize("way", CHECKS)
def test_the_check_of_a_custom_reporter_is_made(tmp_path, way):
    command, config = CHECKS[way]
    files = suite(way.split()[0], a="it('a', () => {}); it('b', () => assert.ok(false));") | config
    files["check.cjs"] = "module.exports = class { done(failures, exit) { exit(1); } };"
    files["check.mjs"] = f"export default {VITEST_CHECK};"
    script = ("sh", "-c", f"{command} || touch failed")
    report, footprint = observed_run(tmp_path, files, script, task=Task(ignores_failures=True))
    assert outcomes(report) == {"a": "passed", "b": "failed"}
    assert list(tmp_path.glob("*/check out/failed"))
    assert {"check.cjs", "check.mjs"} & set(footprint.harness)
    assert "can't be split" in run(tmp_path, files, command, task=Task(part=Part(0, 2))).incomplete


@pytest.mark.parametrize("form", ["tap", "junit"])
def test_a_file_that_exits_midway_is_seen_behind_the_reporters_of_node(tmp_path, form):
    command = f"node --test --test-reporter={form} --test-reporter-destination=out"
    whole = suite("node", a="it('a', () => {});")
    assert not run(tmp_path, whole, command, runner=form, report="out").incomplete
    cut = suite(
        "node",
        a="it('a', () => {}); it('b', () => new Promise(() => setTimeout(process.exit, 500)));",
    )
    assert "exited before" in run(tmp_path, cut, command, runner=form, report="out").incomplete
