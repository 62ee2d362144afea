// The journal of one run of a runner; results/journal.py gives the format.
"use strict";
const fs = require("fs");
const path = require("path");
const { stripVTControlCharacters } = require("util");
const { describeFailure } = require("./failures.cjs");
const { appender, exitWithZero, keepChildrenOut, resultFile } = require("./process.cjs");
const { root } = require("./requests.cjs");
const task = require("./task.cjs");
const { attempt, unnoticed } = require("./unnoticed.cjs");

const ASSERTION = /^(Error: )?(\w*AssertionError|expect[(.]|expected |assert[(.]|Snapshot )/;

// What a test throws may throw again when it is looked at.
const detailOf = unnoticed((error, place) => attempt(describeFailure, error, place) ?? "an error that can't be shown");

module.exports = class Report {
  failedTests = 0;
  hasOtherFault = false;
  listsSkips = false; // whether a listing skips only the tests that a whole run would skip

  constructor(file) {
    this.file = file;
    this.write = appender(file);
  }

  // Makes this process the runner's, and starts its report.
  static claim(runner) {
    if (task.selection) exitWithZero();
    keepChildrenOut();
    return new Report(resultFile(runner, "journal"));
  }

  // Jest's `expect` and its likes throw a plain Error, so the message must tell.
  outcomeOf(message) {
    return ASSERTION.test(stripVTControlCharacters(message)) ? "failed" : "errored";
  }

  // `error` and `place` are those of `describeFailure`.
  test(file, name, outcome, error, place) {
    const isBad = outcome === "failed" || outcome === "errored";
    if (isBad) this.failedTests++;
    const detail = isBad ? detailOf(error, { file, ...place }) : "";
    const isListed = task.listsOnly && !isBad && !(this.listsSkips && outcome === "skipped");
    this.write("case", file, name, isListed ? "listed" : outcome, detail);
  }

  error(error, place) {
    this.hasOtherFault = true;
    this.write("error", detailOf(error, place));
  }

  incomplete(why) {
    this.hasOtherFault = true;
    this.write("incomplete", why);
  }

  unloaded(file) {
    this.incomplete(`the tests of '${file}' could not be run`);
    this.write("unloaded", file);
  }

  // Ends at once a run that can't do its task.
  giveUp(why) {
    this.incomplete(why);
    process.exit(1);
  }

  // Returns true if this test file is for this run; if it is for another part, that is reported.
  takes(file) {
    if (!task.isLeftOut(file)) return true;
    this.write("left-out", file);
    return false;
  }

  // Runners search upwards for a config with one of these names, past the repository's root.
  refuseOutsideConfig(names) {
    if (process.argv.some((word) => /^(-c|--config|--no-config)(=|$)/.test(word))) return;
    for (let at = process.cwd(); at !== path.dirname(at); at = path.dirname(at)) {
      // A folder above the repository may be closed to the user.
      const found = attempt(fs.readdirSync, at)?.find((name) => names.test(name));
      if (!found) continue;
      if (!root.startsWith(at + path.sep)) return;
      const advice = "commit a config file, even an empty one, to end the search";
      return this.incomplete(`the run was configured by '${path.join(at, found)}', outside the repository; ${advice}`);
    }
  }

  // No part would reach a threshold, and no report would be whole.
  refuseCoverageOfPart(isMeasured) {
    const isWrapped = process.env.NODE_V8_COVERAGE || process.env.NYC_CONFIG;
    if (task.isPart && (isMeasured || isWrapped)) this.giveUp("a run that measures coverage can't be split");
  }

  // These plugins see the results of all files, and can fail the run.
  refuseChecksOfPart([check]) {
    const why = `this suite can't be split, since '${check}' may check all its tests together`;
    if (task.isPart && check) this.giveUp(why);
  }

  get shouldStop() {
    return (task.stopsAtFailure && this.failedTests > 0) || task.isAskedToStop();
  }

  get excusesFailures() {
    return Boolean(task.ignoresFailures) && !this.hasOtherFault;
  }
};
