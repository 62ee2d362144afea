// Says which of the tree's files ESLint, Prettier or nyc takes as config, rules or plugins.
// They read the files that they check in the same way, so what counts is who asks.
"use strict";
const fs = require("fs");
const path = require("path");
const { fileURLToPath } = require("url");
const { isProgram, journalAt, resultStem, root } = require("./preload.cjs");

const LOADER = /^node:internal\/modules\/|\/node_modules\/(jiti|@eslint\/eslintrc)\//;
const OUR_HOOKS = `${path.dirname(__dirname)}/`;
const SCRIPT = /\.([cm]?[jt]sx?|vue|svelte)$/;

function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: 100 });
  const { stack } = new Error();
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return stack
    .map((frame) => ({ file: pathOf(frame.getFileName() || ""), name: frame.getFunctionName() }))
    .filter(({ file }) => !file.startsWith(OUR_HOOKS) && file !== "node:fs"); // other hooks wrap fs too
}

function pathOf(file) {
  return String(file).startsWith("file:") ? fileURLToPath(file) : String(file);
}

function watch(write) {
  const isNyc = isProgram(/\/node_modules\/nyc\//);
  const isInTree = (file) => file.startsWith(`${root}/`) && !file.includes("/node_modules/", root.length);

  function isConfig(file) {
    const frames = callers();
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

  // Between them, these see the module loaders of every version of node.
  for (const [holder, name] of [[fs, "readFileSync"], [fs, "openSync"], [fs.promises, "readFile"]]) {
    const original = holder[name];
    holder[name] = function (given, ...rest) {
      const file = typeof given === "string" || given instanceof URL ? path.resolve(pathOf(given)) : "";
      if (isInTree(file) && isConfig(file)) write("tool_config", file);
      return original.call(this, given, ...rest);
    };
  }
}

if (isProgram(/\/node_modules\/(eslint|prettier|nyc)\/bin/)) {
  const write = journalAt(`${resultStem("linters.node")}.loaded`);
  write("end"); // each file is listed before it is read, so the list is whole whenever the process ends
  watch(write);
}
