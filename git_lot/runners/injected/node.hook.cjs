// Listens to node:test inside each test file's own process. A reporter gets its events later and in
// another process, so it takes `process.exit(0)` for success and loses the failures just before it.
"use strict";
const fs = require("fs");
const path = require("path");
const { Readable } = require("stream");
const { claim, journalAt, resultStem, selection } = require("./preload.cjs");

const isTestFile = Boolean(process.env.NODE_TEST_CONTEXT);
const [, script = ""] = process.argv;
const titles = [];
const below = []; // by nesting level: the outcomes of the subtests so far
let write;
let startsFiles = false;
let unfinished = 0;
let declared = false;
let drained = false;
let failed = false;

function begin() {
  const modules = require("./modules.cjs");
  if (isTestFile) modules.join();
  else modules.begin("node");
  modules.note("tests", script);
  modules.configured();
  modules.watchBabel();
  process.on("beforeExit", () => (drained = true));
  process.on("exit", (code) => {
    if (unfinished > 0 || !(drained || declared)) write("incomplete", `'${script}' exited before its tests ended`);
    if (code && !failed) write("error", `'${script}' failed outside its tests, with exit status ${code}`);
    if (code && !declared) write("unloaded", script);
    write("end");
  });
  ({ write } = claim("node"));
}

function selectFile(options) {
  const file = path.resolve(options.cwd ?? "", options.args.at(-1));
  const pattern = selection.patternFor(file);
  if (!selection.has(file) && fs.existsSync(file)) {
    Object.assign(options, { file: "/bin/sh", args: ["sh", "-c", ":"] });
  } else if (pattern && !options.args.some((word) => word.startsWith("--test-name-pattern"))) {
    options.args.splice(1, 0, `--test-name-pattern=${pattern}`);
  }
}

// `node --test` and `run()` start one process for each test file.
function watchTestFiles() {
  const { prototype } = require("child_process").ChildProcess;
  const { spawn } = prototype;
  let isFirst = true;
  prototype.spawn = function (options) {
    const startsFile =
      !process.env.GIT_LOT_INSIDE && options.envPairs?.some((pair) => pair.startsWith("NODE_TEST_CONTEXT="));
    if (!startsFile) return spawn.call(this, options);
    if (isFirst && selection) {
      selection.exitWithZero();
      journalAt(`${resultStem("node")}.journal`)("end"); // there may be no other
    } else if (isFirst) {
      require("./modules.cjs").begin("node");
    }
    isFirst = false;
    if (selection) selectFile(options);
    else options.envPairs.push(`GIT_LOT_MODULES=${process.env.GIT_LOT_MODULES}`);
    return spawn.call(this, options);
  };
}

function outcomeOf({ skip, todo, expectFailure, details: { error } }, subtests) {
  if (skip !== undefined && skip !== false && !error) return "skipped";
  if ((todo !== undefined && todo !== false) || expectFailure) return "todo";
  if (!error) return subtests.length && !subtests.includes("passed") ? "skipped" : "passed";
  if (error.failureType === "subtestsFailed") return subtests.includes("errored") ? "errored" : "failed";
  return error.failureType !== "hookFailed" && /Assertion/.test(error.cause?.name) ? "failed" : "errored";
}

function finish(data) {
  const { nesting, name, details } = data;
  const subtests = below.splice(nesting + 1).flat();
  const outcome = outcomeOf(data, subtests);
  const title = [...titles.slice(0, nesting), name].join(" > ");
  const detail = details.error ? String(details.error.cause?.message ?? details.error.message) : "";
  unfinished--;
  failed ||= outcome === "failed" || outcome === "errored";
  (below[nesting] ??= []).push(outcome);
  if (details.type !== "suite" || (data.skip && !subtests.length)) {
    write("case", isTestFile ? script : (data.file ?? script), title, outcome, detail);
  } else if (details.error && details.error.failureType !== "subtestsFailed") {
    write("error", `${title}: ${detail}`);
  }
}

function hear(type, data) {
  if (!write) {
    // The process that starts the files relays their events, beginning with one named after a file.
    const namesFile = typeof data.name !== "string" || !data.file || path.resolve(data.name) === data.file;
    startsFiles ||= namesFile || Boolean(process.env.GIT_LOT_INSIDE);
    if (startsFiles) return;
    begin();
  }
  if (type === "test:enqueue") {
    // Without isolation, one process holds all the files.
    if (process.execArgv.includes("--test")) require("./modules.cjs").note("tests", data.file);
    unfinished++;
    declared = true;
  } else if (type === "test:start") titles[data.nesting] = data.name;
  else if (type === "test:pass" || type === "test:fail") finish(data);
  else if (type === "test:plan" && data.nesting === 0) unfinished = 0;
}

let events;
Readable.prototype.emit = function (type, data) {
  if (typeof type === "string" && type.startsWith("test:") && this.constructor.name === "TestsStream") {
    // From node 22, tests that a pattern leaves out go to a stream of their own, to which nothing listens.
    if (this.eventNames().length) events ??= this;
    if (this === events) hear(type, data);
  }
  return Object.getPrototypeOf(Readable.prototype).emit.apply(this, arguments);
};

if (isTestFile) begin();
else watchTestFiles();
