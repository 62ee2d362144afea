// Required first by every node process of a gate. Each runner's hook is a `*.hook.cjs` beside this file.
"use strict";
const fs = require("fs");
const path = require("path");
const { root } = require("./requests.hook.cjs");
const { exitWithZero, isShort, selection } = require("./task.cjs");
const { attempt, before, unnoticed } = require("./unnoticed.cjs");

const scratch = path.dirname(__dirname);
const shims = path.join(scratch, "shims", "node");

function journalAt(file) {
  const descriptor = fs.openSync(file, "a");
  return unnoticed((...event) => fs.writeSync(descriptor, JSON.stringify(event) + "\n"));
}

function resultStem(runner) {
  return path.join(scratch, "results", `${runner}-${process.pid}-${process.hrtime.bigint()}`);
}

// Keeps the runners that tests start out of the results, whatever part of the environment they are given.
function keepChildrenOut() {
  process.env.GIT_LOT_INSIDE = "1";
  process.env.PATH = (process.env.PATH || "").split(`${shims}:`).join("");
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || "").replace(/--require "[^"]*\/node\/preload\.cjs" ?/g, "");
}

// Starts a run's report.
function claim(runner) {
  const Report = require("./report.cjs");
  const journal = `${resultStem(runner)}.journal`;
  if (selection) exitWithZero();
  keepChildrenOut();
  return { journal, report: new Report(journal) };
}

function isProgram(pattern) {
  const [, script] = process.argv;
  return Boolean(script) && fs.existsSync(script) && pattern.test(fs.realpathSync(script));
}

function addArguments(...added) {
  const { argv } = process;
  argv.splice(argv.includes("--") ? argv.indexOf("--") : argv.length, 0, ...added);
}

// Runners search upwards for their config, past the repository's root.
function refuseOutsideConfig(report, names) {
  if (process.argv.some((word) => /^(-c|--config|--no-config)(=|$)/.test(word))) return;
  for (let at = process.cwd(); at !== path.dirname(at); at = path.dirname(at)) {
    // A folder above the repository may be closed to the user.
    const found = attempt(fs.readdirSync, at)?.find((name) => names.test(name));
    if (!found) continue;
    if (root.startsWith(at + path.sep)) {
      const advice = "commit a config file, even an empty one, to end the search";
      report.incomplete(`the run was configured by '${path.join(at, found)}', outside the repository; ${advice}`);
    }
    return;
  }
}

// Our `node` on PATH restores this preload; package managers put theirs first, or reset NODE_OPTIONS.
function keepShimFirst() {
  before(require("child_process").ChildProcess.prototype, "spawn", ([options]) => {
    if (process.env.GIT_LOT_INSIDE) return;
    options.envPairs &&= options.envPairs.map((pair) => pair.replace(/^PATH=/, () => `PATH=${shims}:`));
  });
  process.env.PATH = `${shims}:${process.env.PATH}`;
}

module.exports = { addArguments, claim, isProgram, journalAt, keepChildrenOut, refuseOutsideConfig, resultStem };

if (!process.env.GIT_LOT_INSIDE && require("worker_threads").isMainThread) {
  for (const name of fs.readdirSync(__dirname)) {
    if (name.endsWith(".hook.cjs")) require(`./${name}`);
  }
  if (isShort && isProgram(/\/(c8|nyc)\/bin\/\w+\.js$/)) exitWithZero();
  if (!process.env.GIT_LOT_INSIDE) keepShimFirst();
}
