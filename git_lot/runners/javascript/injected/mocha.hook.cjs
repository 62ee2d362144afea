// Adds our reporter to Mocha, makes it do the run's task, and lists what it loads.
"use strict";
const fs = require("fs");
const path = require("path");
const modules = require("./modules.cjs");
const { program } = require("./process.cjs");
const Report = require("./report.cjs");
const task = require("./task.cjs");
const { unnoticed } = require("./unnoticed.cjs");

const { selection } = task;
// Mocha's own reporters, and one that is known only to write a file.
const HARMLESS_REPORTER =
  /^(base|doc|dot|json(-stream)?|landing|list|markdown|min|nyan|progress|spec|tap|xunit|mocha-junit-reporter)$/i;
let report;
let runningFile;

// The files share one process, so one may prepare what another's tests need.
const mayPrepare = unnoticed((file) => {
  const text = fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "";
  const hasTests = /\b(describe|it|suite|test|context|specify)(\.\w+)?\(/.test(text);
  return !hasTests || /^((before|after)(Each)?|setup|suiteSetup|chai\.\w+)\(|^global(This)?\b|\.should\(\)/m.test(text);
});

const suitesIn = (suite) => [suite, ...suite.suites.flatMap(suitesIn)];

function isForThisRun(test) {
  const { file } = test;
  if (!file) return true;
  if (!selection) return !task.isLeftOut(file);
  return selection.has(file) && (selection.patternFor(file)?.test(test.fullTitle()) ?? true);
}

// Neither a listing nor a part can be sure to find the tests that a hook or another test declares.
function declaresTestsLate(suite) {
  const runnables = [suite.tests, suite._beforeAll, suite._beforeEach, suite._afterAll, suite._afterEach].flat();
  return runnables.some(({ body }) => /(^|[^.\w])(describe|it|suite|test)\(\s*["'`]|\.add(Test|Suite)\(/.test(body));
}

function forTask(mocha, options) {
  report ??= new Report(process.env.GIT_LOT_MOCHA); // Mocha may have gone on in a second process
  report.refuseCoverageOfPart();
  report.refuseChecksOfPart([options.reporter].filter((name) => !HARMLESS_REPORTER.test(name)));
  if (task.overridesBail) mocha.bail(false).options.bail = false; // the latter is for --parallel
  if (task.isPart) mocha.options.failZero = false;
  if (task.isPart && options.parallel) report.giveUp("mocha --parallel can't be split, and already uses the cores");
  if (!task.listsOnly) return;
  if (!mocha.dryRun || options.parallel)
    report.giveUp("before version 9, or with --parallel, mocha can't list its tests");
  mocha.dryRun().enableGlobalSetup(false).enableGlobalTeardown(false);
}

function observe() {
  let readsOptions; // not while node runs its own preloads
  let hasBegun = false;
  modules.watchBabel();
  modules.followInto(
    (word) => (hasBegun ? /\/mocha\/lib\/nodejs\/worker\.js$/ : /\/mocha\/lib\/cli\/cli\.js$/).test(word),
    __filename,
  );
  if (program.endsWith("/worker.js")) return;

  modules.watchTouches(() => runningFile);
  modules.watchConfig(() => readsOptions);
  modules.onLoad(/\/mocha\/lib\/cli\/options\.c?js$/, () => {
    readsOptions ??= true;
  });
  modules.onLoad(/\/mocha\/lib\/cli\/run-helpers\.c?js$/, (helpers) => {
    const { handleRequires, runMocha } = helpers;
    helpers.handleRequires = function (names) {
      readsOptions = false;
      modules.note("setup", names);
      return handleRequires.apply(this, arguments);
    };
    helpers.runMocha = function (mocha, options) {
      if (hasBegun) return runMocha.apply(this, arguments);
      const paths = [options.ui, options.reporter].filter((name) => /[./]/.test(name));
      modules.note("plugin", paths);
      mocha._reporter = besideOurs(mocha._reporter);
      forTask(mocha, options);
      // Before Mocha 7.1 it gives no promise.
      return runMocha.apply(this, arguments)?.catch((error) => {
        report.error(error, { during: "mocha could not load its tests" });
        throw error;
      });
    };
  });
  modules.onLoad(/\/mocha\/lib\/cli\/collect-files\.c?js$/, (collect) => (options) => {
    const found = collect(options);
    if (hasBegun) return found; // a test runs mocha itself
    hasBegun = true;
    const files = found.files ?? found; // before mocha 10.5 it is one list
    const first = (options.file ?? []).map((file) => path.resolve(file));
    modules.note("setup", first);
    modules.noteChosen("tests", files.filter((file) => !first.includes(file)));
    modules.note("prepares", task.listsModules ? files.filter(mayPrepare) : []);
    if (!selection) return found;
    const isNeeded = (file) => first.includes(file) || selection.has(file) || mayPrepare(file);
    const chosen = files.some(selection.has) ? files.filter(isNeeded) : [];
    return found.files ? { ...found, files: chosen } : chosen;
  });
}

// Returns a reporter that runs ours and the project's, which may make checks of its own.
function besideOurs(Reporter) {
  return function (runner, options) {
    listen(runner, options);
    const theirs = new Reporter(runner, options);
    this.done = (failures, exit) => {
      const counted = report.excusesFailures ? failures - report.failedTests : failures;
      return theirs.done ? theirs.done(counted, exit) : exit(counted);
    };
  };
}

const listen = unnoticed((runner, { files = [], parallel }) => {
  const on = (event, listener) => runner.on(event, unnoticed(listener));
  report.listsSkips = true;
  const seconds = new Map(files.filter((file) => report.takes(file)).map((file) => [file, 0]));
  const finished = new Set();
  const idOf = (test) => test.id ?? test.__mocha_id__ ?? test;
  const rootSuite = runner.suite; // which is later the suite that runs
  let lastEnd = process.uptime();

  // With --delay, the tests are declared after the reporter is made.
  on("start", () => {
    const suites = suitesIn(runner.suite);
    if ((task.listsOnly || task.isPart) && suites.some(declaresTestsLate)) {
      report.giveUp("tests that are declared only while others run can't be split or listed");
    }
    // Each part loads every file, since one may prepare what another's tests need.
    if (!selection && !task.isPart) return;
    const before = runner.grepTotal(runner.suite);
    for (const suite of suites) suite.tests = suite.tests.filter(isForThisRun);
    runner.total -= before - runner.grepTotal(runner.suite);
  });

  // With --parallel the tests run in other processes, and these events come afterwards.
  on("suite", ({ file }) => (runningFile = file));
  on("test", ({ file }) => (runningFile = file));
  if (!parallel) modules.note("watched", [...seconds.keys()]);

  function record(test, outcome, error) {
    const { file = "" } = test;
    const now = process.uptime();
    if (seconds.has(file)) seconds.set(file, seconds.get(file) + now - lastEnd);
    lastEnd = now;
    finished.add(idOf(test));
    report.test(file, test.fullTitle(), outcome, error, error && { titles: test.titlePath() });
    if (parallel || !report.shouldStop) return;
    // Only `bail` runs the outer hooks after an `afterEach` that fails, but it needs a failure.
    if (report.failedTests) for (const suite of suitesIn(rootSuite)) suite.bail(true);
    else runner.abort();
  }
  on("pass", (test) => record(test, "passed"));
  on("pending", (test) => record(test, "skipped"));
  on("fail", (test, error) => {
    // A leak or a late exception is put down to a test that has ended.
    if (test.type === "test" && !finished.has(idOf(test))) {
      return record(test, /^\w*Assertion/.test(error.name ?? error.stack) ? "failed" : "errored", error);
    }
    report.error(error, { file: test.file, titles: [...test.titlePath(), test.body], during: test.fullTitle() });
  });
  on("end", () => {
    if (finished.size < runner.total) report.incomplete(`mocha finished ${finished.size} of ${runner.total} tests`);
    for (const [file, number] of seconds) report.write("seconds", file, number);
    report.write("end");
  });
});

exports.start = () => {
  report = Report.claim("mocha");
  process.env.GIT_LOT_MOCHA = report.file;
  report.refuseOutsideConfig(/^\.mocharc\.\w+$/);
  modules.begin("mocha");
  observe();
};

if (modules.joinIfFollowed(__filename)) observe();
