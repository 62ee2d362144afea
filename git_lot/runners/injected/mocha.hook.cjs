// Both the hook and the reporter that it names.
"use strict";
const fs = require("fs");
const path = require("path");
const preload = require("./preload.cjs");
const { addArguments, claim, isOnlyWatched, isProgram, journalAt, refuseOutsideConfig, selection } = preload;

// The files share one process, so one may prepare what another's tests need.
function mayPrepare(file) {
  const text = fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "";
  const hasTests = /\b(describe|it|suite|test|context|specify)(\.\w+)?\(/.test(text);
  return !hasTests || /^((before|after)(Each)?|setup|suiteSetup|chai\.\w+)\(|^global(This)?\b|\.should\(\)/m.test(text);
}

function dropUnselected(suite) {
  const isSelected = (test) =>
    selection.has(test.file) && (selection.patternFor(test.file)?.test(test.fullTitle()) ?? true);
  suite.tests = suite.tests.filter((test) => !test.file || isSelected(test));
  suite.suites.forEach(dropUnselected);
}

function observe(modules) {
  let readsOptions = false; // not while node runs its own preloads
  let hasBegun = false;
  modules.watchBabel();
  modules.followInto(
    (word) => (hasBegun ? /\/mocha\/lib\/nodejs\/worker\.js$/ : /\/mocha\/lib\/cli\/cli\.js$/).test(word),
    __filename,
  );
  if (isProgram(/\/worker\.js$/)) return;

  const stopWatching = modules.watchConfig(() => readsOptions);
  modules.onLoad(/\/mocha\/lib\/cli\/options\.c?js$/, () => {
    readsOptions = true;
  });
  modules.onLoad(/\/mocha\/lib\/cli\/run-helpers\.c?js$/, (helpers) => {
    const { handleRequires, runMocha } = helpers;
    helpers.handleRequires = function (names) {
      stopWatching();
      modules.note("setup", names);
      return handleRequires.apply(this, arguments);
    };
    helpers.runMocha = function (mocha, options) {
      if (!hasBegun) modules.note("plugin", /[./]/.test(options.ui) && options.ui);
      if (!hasBegun && selection) mocha.bail(false);
      return runMocha.apply(this, arguments);
    };
  });
  modules.onLoad(/\/mocha\/lib\/cli\/collect-files\.c?js$/, (collect) => (options) => {
    const found = collect(options);
    if (hasBegun) return found; // a test runs mocha itself
    hasBegun = true;
    const files = found.files ?? found; // before mocha 10.5 it is one list
    const first = (options.file ?? []).map((file) => path.resolve(file));
    modules.note("setup", first);
    modules.note(
      "tests",
      files.filter((file) => !first.includes(file)),
    );
    modules.configured();
    if (!selection) return found;
    const isNeeded = (file) => first.includes(file) || selection.has(file) || mayPrepare(file);
    const chosen = files.some(selection.has) ? files.filter(isNeeded) : [];
    return found.files ? { ...found, files: chosen } : chosen;
  });
}

if (process.env.GIT_LOT_INSIDE) {
  const modules = require("./modules.cjs");
  if (modules.wasFollowed(__filename)) {
    modules.join();
    observe(modules);
  }
} else if (isProgram(/\/mocha\/bin\/_?mocha(\.js)?$/)) {
  const { stem, write } = claim("mocha");
  refuseOutsideConfig(write, /^\.mocharc\.\w+$/);
  process.env.GIT_LOT_MOCHA = `${stem}.journal`; // mocha may go on in a second process
  if (!isOnlyWatched("mocha")) addArguments(["--reporter", __filename], /^(--reporter|-R)$/);
  const modules = require("./modules.cjs");
  modules.begin("mocha");
  observe(modules);
}

module.exports = function Reporter(runner) {
  const write = journalAt(process.env.GIT_LOT_MOCHA);
  const print = process.stdout.write.bind(process.stdout);
  let finished = 0;
  if (selection) {
    dropUnselected(runner.suite);
    runner.total = runner.suite.total();
  }
  const record = (test, outcome, detail = "") => {
    finished++;
    write("case", test.file || "", test.fullTitle(), outcome, detail);
    print(`${outcome}: ${test.fullTitle()}\n${detail && detail + "\n"}`);
  };
  runner.on("pass", (test) => record(test, "passed"));
  runner.on("pending", (test) => record(test, "skipped"));
  runner.on("fail", (test, error) => {
    const detail = String(error.stack || error);
    if (test.type !== "hook") return record(test, /Assertion/.test(error.name) ? "failed" : "errored", detail);
    write("error", `${test.fullTitle()}: ${detail}`);
    print(`errored: ${test.fullTitle()}\n${detail}\n`);
  });
  runner.on("end", () => {
    if (finished < runner.total) write("incomplete", `mocha finished ${finished} of ${runner.total} tests`);
    write("end");
  });
};
