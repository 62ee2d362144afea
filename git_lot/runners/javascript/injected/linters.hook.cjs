// Says which of the tree's files ESLint, Prettier or nyc takes as config, rules or plugins.
// They read the files that they check in the same way, so what counts is who asks.
"use strict";
const { appender, program, resultFile } = require("./process.cjs");
const { SCRIPT, isInTree, listeners } = require("./requests.cjs");

const LOADER = /^node:internal\/modules\/|\/node_modules\/(jiti|@eslint\/eslintrc)\//;
const isNyc = program.includes("/node_modules/nyc/");

function isConfig(file, frames) {
  // nyc goes on to load the tests' set-up, which may import the project's code.
  if (isNyc && !frames.some(({ file }) => file.includes("/load-nyc-config/"))) return false;
  if (LOADER.test(frames[0]?.file)) return true;
  if (SCRIPT.test(file)) return false;
  // Rules that use types follow TypeScript's config.
  if (frames.some(({ file }) => file.includes("/node_modules/typescript/"))) {
    return /\/tsconfig[^/]*\.json$/.test(file) || frames.some(({ name }) => name === "getExtendedConfig");
  }
  // What a rule reads while it checks is the project's data.
  const isChecking = frames.some(({ file }) => file.includes("/eslint/lib/linter/"));
  return !isChecking && frames.some(({ file }) => isInTree(file));
}

exports.start = () => {
  const write = appender(resultFile("linters.node", "loaded"));
  write("end"); // each file is listed before it is read, so the list is whole whenever the process ends
  listeners.read.push((file, frames) => isConfig(file, frames) && write("tool_config", file));
};
