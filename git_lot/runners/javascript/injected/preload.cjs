// Required first by every node process of a gate. It starts the hook of the program that the process runs.
"use strict";
const fs = require("fs");
const { exitWithZero, program, shims } = require("./process.cjs");
const { listeners } = require("./requests.cjs");
const task = require("./task.cjs");

// Only the hooks of the gate's own runners are beside this file. The first that fits is started.
const PROGRAMS = {
  "jest.hook.cjs": /\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.js$/,
  "vitest.hook.cjs": /\/vitest\/vitest\.mjs$/,
  "mocha.hook.cjs": /\/mocha\/bin\/_?mocha(\.js)?$/,
  "tap.hook.cjs": /\/ava\/(entrypoints\/)?cli\.m?js$|\/tape\/bin\/tape$/,
  "linters.hook.cjs": /\/node_modules\/(eslint|prettier|nyc)\/bin/,
  "node.hook.cjs": /^/,
};

// Our `node` on PATH restores this preload; package managers put theirs first, or reset NODE_OPTIONS.
function keepShimFirst() {
  listeners.spawn.push(([options]) => {
    if (process.env.GIT_LOT_INSIDE) return;
    options.envPairs &&= options.envPairs.map((pair) => pair.replace(/^PATH=/, () => `PATH=${shims}:`));
  });
  process.env.PATH = `${shims}:${process.env.PATH}`;
}

if (!process.env.GIT_LOT_INSIDE && require("worker_threads").isMainThread) {
  const fits = (name) => PROGRAMS[name].test(program) && fs.existsSync(`${__dirname}/${name}`);
  const hook = Object.keys(PROGRAMS).find(fits);
  if (hook) require(`./${hook}`).start();
  if (task.isShort && /\/(c8|nyc)\/bin\/\w+\.js$/.test(program)) exitWithZero();
  if (!process.env.GIT_LOT_INSIDE) keepShimFirst();
}
