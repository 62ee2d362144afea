// The process that a hook runs in: its program, arguments, children, exit status and result files.
"use strict";
const fs = require("fs");
const { root, scratch } = require("./requests.cjs");
const { attempt, unnoticed } = require("./unnoticed.cjs");

const program = attempt(fs.realpathSync.native, process.argv[1]) ?? "";
const cwd = attempt(process.cwd) ?? root; // the folder may be gone
const shims = `${scratch}/shims/node`;

const resultFile = (runner, kind) => `${scratch}/results/${runner}-${process.pid}-${process.hrtime.bigint()}.${kind}`;

// Returns a function that appends its arguments to the file, as a line of JSON.
function appender(file) {
  const descriptor = fs.openSync(file, "a");
  return unnoticed((...event) => fs.writeSync(descriptor, JSON.stringify(event) + "\n"));
}

// Keeps the runners that tests start out of the results, whatever part of the environment they are given.
function keepChildrenOut() {
  process.env.GIT_LOT_INSIDE = "1";
  process.env.PATH = (process.env.PATH || "").split(`${shims}:`).join("");
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || "").replace(/--require "[^"]*\/node\/preload\.cjs" ?/g, "");
}

function addArguments(...added) {
  const { argv } = process;
  argv.splice(argv.includes("--") ? argv.indexOf("--") : argv.length, 0, ...added);
}

// Lets the gate's script go on to its next runner. The report tells what failed.
const exitWithZero = () => process.on("exit", () => (process.exitCode = 0));

module.exports = { addArguments, appender, cwd, exitWithZero, keepChildrenOut, program, resultFile, shims };
