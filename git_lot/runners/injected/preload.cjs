// Required first by every node process of a gate. Each runner's hook is a `*.hook.cjs` beside this file.
"use strict";
const fs = require("fs");
const path = require("path");
const { exitWithZero, isShort, root, selection } = require("./task.cjs");

const scratch = path.dirname(__dirname);
const shims = path.join(scratch, "shims", "node");
// Kept from the start, since tests replace them.
const { openSync, writeSync } = fs;
const { stringify } = JSON;

const isInTree = (file) =>
  typeof file === "string" && file.startsWith(`${root}/`) && !file.includes("/node_modules/", root.length);

function journalAt(file) {
  const descriptor = openSync(file, "a");
  return (...event) => writeSync(descriptor, stringify(event) + "\n");
}

function resultStem(runner) {
  return path.join(scratch, "results", `${runner}-${process.pid}-${process.hrtime.bigint()}`);
}

// Starts a run's report, and keeps the processes that its tests start out of the results.
function claim(runner) {
  const Report = require("./report.cjs");
  const journal = `${resultStem(runner)}.journal`;
  if (selection) exitWithZero();
  process.env.GIT_LOT_INSIDE = "1";
  process.env.PATH = (process.env.PATH || "").split(`${shims}:`).join("");
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || "").replace(/--require "[^"]*\/node\/preload\.cjs" ?/, "");
  return { journal, report: new Report(journal) };
}

function isProgram(pattern) {
  const [, script] = process.argv;
  return Boolean(script) && fs.existsSync(script) && pattern.test(fs.realpathSync(script));
}

// Adds arguments, first dropping the options that would contradict them.
function addArguments(added, replaced) {
  const { argv } = process;
  for (let at = argv.length - 1; at > 1; at--) {
    if (replaced.test(argv[at].split("=")[0])) argv.splice(at, argv[at].includes("=") ? 1 : 2);
  }
  argv.splice(argv.includes("--") ? argv.indexOf("--") : argv.length, 0, ...added);
}

// Whether the gate's results are read from the command's own report, which must then stay as it is.
function isOnlyWatched(runner) {
  return (process.env.GIT_LOT_WATCHED ?? "").split(" ").includes(runner);
}

function namesIn(directory) {
  try {
    return fs.readdirSync(directory);
  } catch {
    return []; // one above the repository may be closed to the user
  }
}

// Runners search upwards for their config, past the repository's root.
function refuseOutsideConfig(report, names) {
  if (process.argv.some((word) => /^(-c|--config|--no-config)(=|$)/.test(word))) return;
  for (let at = process.cwd(); at !== path.dirname(at); at = path.dirname(at)) {
    const found = namesIn(at).find((name) => names.test(name));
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
  const { prototype } = require("child_process").ChildProcess;
  const { spawn } = prototype;
  prototype.spawn = function (options) {
    if (!process.env.GIT_LOT_INSIDE && options.envPairs) {
      options.envPairs = options.envPairs.map((pair) => pair.replace(/^PATH=/, () => `PATH=${shims}:`));
    }
    return spawn.call(this, options);
  };
  process.env.PATH = `${shims}:${process.env.PATH}`;
}

module.exports = {
  addArguments,
  claim,
  isInTree,
  isOnlyWatched,
  isProgram,
  journalAt,
  refuseOutsideConfig,
  resultStem,
  root,
};

if (!process.env.GIT_LOT_INSIDE && require("worker_threads").isMainThread) {
  for (const name of fs.readdirSync(__dirname)) {
    if (name.endsWith(".hook.cjs")) require(`./${name}`);
  }
  if (isShort && isProgram(/\/(c8|nyc)\/bin\/\w+\.js$/)) exitWithZero();
  if (!process.env.GIT_LOT_INSIDE) keepShimFirst();
}
