"use strict";
const { addArguments, isProgram, keepChildrenOut } = require("./preload.cjs");
const task = require("./task.cjs");
const { before, wrap } = require("./unnoticed.cjs");

const valuesOf = (option) =>
  process.argv.flatMap((word, at, words) => (word === option ? words[at + 1] : word.split(`${option}=`).slice(1)));

// ava gives each test file to a thread, or else to a process.
function observeAva(modules) {
  function noteOptions(options) {
    if (!options?.file) return;
    modules.note("tests", options.file);
    for (const item of options.require ?? []) modules.note("setup", [item].flat()[0]);
    modules.configured();
  }

  before(require("worker_threads"), "Worker", ([, settings]) => noteOptions(settings?.workerData?.options));
  wrap(require("child_process").ChildProcess.prototype, "spawn", (proceed, _, child) => {
    const result = proceed();
    before(child, "send", ([message]) => noteOptions(message?.ava?.options));
    return result;
  });
  require("module").syncBuiltinESMExports();
  modules.note("config", [...valuesOf("--config"), "ava.config.js", "ava.config.cjs", "ava.config.mjs"]);
}

// Its TAP names no files, so a selection could not be told from lost tests; all of them run.
function observeTape(modules) {
  modules.note("setup", [...valuesOf("-r"), ...valuesOf("--require")]);
  modules.onLoad(/\/tape\/bin\/import-or-require\.js$/, (load) => (file) => {
    modules.note("tests", file);
    modules.configured();
    return load(file);
  });
}

const isAva = isProgram(/\/ava\/(entrypoints\/)?cli\.m?js$/);
if (isAva || isProgram(/\/tape\/bin\/tape$/)) {
  const modules = require("./modules.cjs");
  keepChildrenOut();
  if (task.selection) task.exitWithZero();
  modules.begin("tap");
  modules.watchBabel();
  if (isAva && !process.argv.includes("--tap")) addArguments("--tap");
  (isAva ? observeAva : observeTape)(modules);
}
