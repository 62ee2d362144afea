// Listens to node:test inside each test file's own process. A reporter gets its events later and in
// another process, so it takes `process.exit(0)` for success and loses the failures just before it.
"use strict";
const fs = require("fs");
const path = require("path");
const { Readable } = require("stream");
const { exitWithZero, resultFile } = require("./process.cjs");
const { listeners } = require("./requests.cjs");
const task = require("./task.cjs");
const { apply, unnoticed } = require("./unnoticed.cjs");

const { selection } = task;
const isTestFile = Boolean(process.env.NODE_TEST_CONTEXT);
const [, script = ""] = process.argv;
const titles = [];
const below = []; // by nesting level: the outcomes of the subtests so far
let modules, Report, report;
let startsFiles = false;
let unfinished = 0;
let declared = false;
let drained = false;
let hasFailedFile = false;
let hasFailure = false;
let outsideError;

// This hook is in every node process, and most run no tests. Loading these at once would cost each 4 ms.
function loadTheRest() {
  modules = require("./modules.cjs");
  Report = require("./report.cjs");
}

function begin() {
  loadTheRest();
  if (isTestFile) modules.join();
  else modules.begin("node");
  modules.noteChosen("tests", script);
  modules.watchBabel();
  if (isTestFile) {
    modules.watchTouches();
    process.on("exit", modules.watchAlone(script));
  }
  process.on("beforeExit", () => (drained = true));
  process.on("uncaughtExceptionMonitor", (error) => (outsideError = error));
  process.on("exit", unnoticed(end));
  report = Report.claim("node");
  report.refuseCoverageOfPart();
  if (task.isPart && !isTestFile) report.giveUp("tests that node runs in a single process can't be split");
}

// Failed tests have no share in `code`; see `emit` below.
function end(code) {
  if (unfinished > 0 || !(drained || declared)) report.incomplete(`'${script}' exited before its tests ended`);
  if (code) {
    const during = `'${script}' failed outside its tests, with exit status ${code}`;
    report.error(outsideError ?? "", { file: script, during });
  }
  if (code && !declared) report.write("unloaded", script);
  if (script) report.write("seconds", script, process.uptime());
  report.write("end");
  if (!code && hasFailure && !report.excusesFailures) process.exitCode = 1;
}

function skipFile(options) {
  Object.assign(options, { file: "/bin/sh", args: ["sh", "-c", ":"] });
}

function selectTests(options, file) {
  const pattern = selection.patternFor(file);
  if (!selection.has(file) && fs.existsSync(file)) {
    skipFile(options);
  } else if (pattern && !options.args.some((word) => word.startsWith("--test-name-pattern"))) {
    options.args.splice(1, 0, `--test-name-pattern=${pattern}`);
  }
}

// In the process that starts the test files. Its report may be the only one, if none of them is for this run.
function beginStarting() {
  loadTheRest();
  const own = new Report(resultFile("node", "journal"));
  own.refuseCoverageOfPart(process.execArgv.includes("--experimental-test-coverage"));
  own.write("end");
  modules.begin("node");
  if (task.ignoresFailures) process.on("exit", () => hasFailedFile && (process.exitCode ||= 1));
  if (selection) exitWithZero();
  return own;
}

// `node --test` and `run()` start one process for each test file.
function watchTestFiles() {
  let own;
  listeners.spawn.push(([options], child) => {
    if (process.env.GIT_LOT_INSIDE || !options.envPairs?.some((pair) => pair.startsWith("NODE_TEST_CONTEXT="))) return;
    own ??= beginStarting();
    const file = path.resolve(options.cwd ?? "", options.args.at(-1));
    if (selection) selectTests(options, file);
    if (task.listsModules) options.envPairs.push(`GIT_LOT_MODULES=${process.env.GIT_LOT_MODULES}`);
    if (!own.takes(file)) {
      modules.noteChosen("tests", file);
      skipFile(options);
    }
    child.on("exit", (code) => (hasFailedFile ||= code !== 0));
  });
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
  const ownTitles = [...titles.slice(0, nesting), name];
  const title = ownTitles.join(" > ");
  const error = details.error?.cause ?? details.error?.message;
  // A loader that compiles TypeScript leaves node with the lines of its output.
  const declaration = /\.[cm]?js$/.test(data.file)
    ? { file: data.file, line: data.line, column: data.column }
    : undefined;
  const place = { file: data.file ?? script, titles: ownTitles, declared: declaration };
  unfinished--;
  hasFailure ||= outcome === "failed" || outcome === "errored";
  (below[nesting] ??= []).push(outcome);
  // The failure of a hook at a file's top level is named after the file.
  if (details.error?.failureType === "hookFailed" && [data.file, "<root>"].includes(name)) {
    report.error(error, { ...place, during: "a hook failed" });
  } else if (details.type !== "suite" || (data.skip && !subtests.length)) {
    report.test(isTestFile ? script : place.file, title, outcome, error, place);
  } else if (details.error && details.error.failureType !== "subtestsFailed") {
    report.error(error, { ...place, during: title });
  }
}

function hear(type, data) {
  if (!report) {
    // The process that starts the files relays their events, beginning with one named after a file.
    const namesFile = typeof data.name !== "string" || !data.file || path.resolve(data.name) === data.file;
    startsFiles ||= namesFile || Boolean(process.env.GIT_LOT_INSIDE);
    hasFailedFile ||= namesFile && type === "test:fail";
    if (startsFiles) return;
    begin();
  }
  if (type === "test:enqueue") {
    // Without isolation, one process holds all the files.
    if (process.execArgv.includes("--test")) modules.note("tests", data.file);
    unfinished++;
    declared = true;
  } else if (type === "test:start") titles[data.nesting] = data.name;
  else if (type === "test:pass" || type === "test:fail") finish(data);
  else if (type === "test:plan" && data.nesting === 0) unfinished = 0;
  else if (type === "test:diagnostic" && /^(Error|Warning): /.test(data.message)) outsideError ??= data.message;
}

let events;
const hearsOf = unnoticed((stream, type, data) => {
  // From node 22, tests that a pattern leaves out go to a stream of their own, to which nothing listens.
  if (stream.eventNames().length) events ??= stream;
  if (stream !== events || !String(type).startsWith("test:")) return false;
  hear(type, data);
  return true;
});

const streams = Object.getPrototypeOf(Readable.prototype);
function emit(type, data) {
  const passOn = () => apply(streams.emit, this, arguments);
  if (this?.constructor?.name !== "TestsStream" || !hearsOf(this, type, data)) return passOn();
  if (type !== "test:fail" && type !== "test:summary") return passOn();
  // Node sets the exit status as it hears of a failure. That is put off, so that any other cause shows.
  const { exitCode } = process;
  const hasListeners = passOn();
  if (report || (task.ignoresFailures && !process.env.GIT_LOT_INSIDE)) {
    hasFailure ||= process.exitCode !== exitCode;
    process.exitCode = exitCode;
  }
  return hasListeners;
}

exports.start = () => {
  Readable.prototype.emit = emit;
  if (isTestFile) begin();
  else watchTestFiles();
};
