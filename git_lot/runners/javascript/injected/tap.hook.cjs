// Lists the tests and set-up files of ava and tape. Their results are read from their TAP.
"use strict";
const modules = require("./modules.cjs");
const { addArguments, exitWithZero, keepChildrenOut, program } = require("./process.cjs");
const { listeners, watch } = require("./requests.cjs");
const task = require("./task.cjs");
const { wrap } = require("./unnoticed.cjs");

const valuesOf = (option) =>
  process.argv.flatMap((word, at, words) => (word === option ? words[at + 1] : word.split(`${option}=`).slice(1)));

// ava gives each test file to a thread, or else to a process.
function observeAva() {
  function noteOptions(options) {
    if (!options?.file) return;
    modules.noteChosen("tests", options.file);
    for (const item of options.require ?? []) modules.note("setup", [item].flat()[0]);
  }

  if (!process.argv.includes("--tap")) addArguments("--tap");
  listeners.thread.push(([, settings]) => noteOptions(settings?.workerData?.options));
  // A child has its `send` only once it has been started.
  wrap(require("child_process").ChildProcess.prototype, "spawn", (proceed, _, child) => {
    const result = proceed();
    watch(child, ["send"], (message) => noteOptions(message?.ava?.options));
    return result;
  });
  modules.note("config", [...valuesOf("--config"), "ava.config.js", "ava.config.cjs", "ava.config.mjs"]);
}

// Its TAP names no files, so a selection could not be told from lost tests; all of them run.
function observeTape() {
  modules.note("setup", [...valuesOf("-r"), ...valuesOf("--require")]);
  modules.onLoad(/\/tape\/bin\/import-or-require\.js$/, (load) => (file) => {
    modules.noteChosen("tests", file);
    return load(file);
  });
}

exports.start = () => {
  keepChildrenOut();
  if (task.selection) exitWithZero();
  modules.begin("tap");
  modules.watchBabel();
  if (program.endsWith("/tape")) observeTape();
  else observeAva();
};
