"use strict";
const { addArguments, isProgram } = require("./preload.cjs");
const task = require("./task.cjs");

// ava gives each test file to a thread, or else to a process.
function observeAva(modules) {
  function noteOptions(options) {
    if (!options?.file) return;
    modules.note("tests", options.file);
    modules.note(
      "setup",
      (options.require ?? []).map((item) => [item].flat()[0]),
    );
    modules.configured();
  }

  const threads = require("worker_threads");
  threads.Worker = class extends threads.Worker {
    constructor(file, settings) {
      noteOptions(settings?.workerData?.options);
      super(file, settings);
    }
  };
  const { prototype } = require("child_process").ChildProcess;
  const { spawn } = prototype;
  prototype.spawn = function (options) {
    const result = spawn.call(this, options);
    const { send } = this;
    if (!send) return result;
    this.send = (message, ...rest) => {
      noteOptions(message?.ava?.options);
      return send.call(this, message, ...rest);
    };
    return result;
  };
  require("module").syncBuiltinESMExports();
  const { argv } = process;
  const given = argv.flatMap((word, at) => (word === "--config" ? argv[at + 1] : word.split("--config=").slice(1)));
  modules.note("config", [...given, "ava.config.js", "ava.config.cjs", "ava.config.mjs"]);
}

// Its TAP names no files, so a selection could not be told from lost tests; all of them run.
function observeTape(modules) {
  const { argv } = process;
  modules.note(
    "setup",
    argv.flatMap((word, at) => (/^(-r|--require)$/.test(word) ? argv[at + 1] : word.split("--require=").slice(1))),
  );
  modules.onLoad(/\/tape\/bin\/import-or-require\.js$/, (load) => (file) => {
    modules.note("tests", file);
    modules.configured();
    return load(file);
  });
}

const isAva = isProgram(/\/ava\/(entrypoints\/)?cli\.m?js$/);
if (isAva || isProgram(/\/tape\/bin\/tape$/)) {
  const modules = require("./modules.cjs");
  process.env.GIT_LOT_INSIDE = "1";
  if (task.selection) task.exitWithZero();
  modules.begin("tap");
  modules.watchBabel();
  if (isAva && !process.argv.includes("--tap")) addArguments(["--tap"], /^$/);
  (isAva ? observeAva : observeTape)(modules);
}
