// Notes what tests depend on beyond their imports: the tree's files that they read or load, and whether they
// may reach any file, as they do by starting a process, listing a folder or calling a server.
"use strict";
const childProcess = require("child_process");
const fs = require("fs");
const path = require("path");
const { fileURLToPath } = require("url");
const threads = require("worker_threads");
const { attempt } = require("./imports.cjs");
const modules = require("./modules.cjs");
const { isInTree, root } = require("./preload.cjs");

const READS = ["readFile", "open", "copyFile", "link"].flatMap((name) => [name, `${name}Sync`]);
const LISTS = ["readdir", "opendir", "cp", "symlink"].flatMap((name) => [name, `${name}Sync`]);
// These start a compiler's process for the files that a test imports.
const COMPILER = /\/node_modules\/(tsx|esbuild-register|esbuild-jest)\//;
const ANYTHING = "";
let currentTest = () => undefined;
let touched; // while one test file has the modules to itself

const asPath = (name) => (String(name).startsWith("file:") ? fileURLToPath(String(name)) : String(name));

function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Object.assign(Error, { prepareStackTrace: (_, sites) => sites, stackTraceLimit: 20 });
    return new Error().stack.map((site) => asPath(site.getFileName() ?? ""));
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

function touch(file) {
  if (touched) return touched.add(file);
  // A helper may keep what it has read for the tests of other files.
  for (const owner of [currentTest(), ...callers()].filter(isInTree)) {
    if (file === ANYTHING) modules.write("open", owner);
    else modules.write("touch", owner, file);
  }
}

function read(name) {
  const file = path.resolve(asPath(name));
  if (isInTree(file) && typeof name !== "number") touch(file);
}

function list(name) {
  if (isInTree(`${path.resolve(asPath(name))}/`)) touch(ANYTHING);
}

function leave() {
  if (!callers().some((file) => COMPILER.test(file))) touch(ANYTHING);
}

function before(holder, names, action) {
  for (const name of names.filter((each) => holder[each])) {
    const original = holder[name];
    holder[name] = function (first) {
      attempt(action, first);
      return original.apply(this, arguments);
    };
    Object.defineProperties(holder[name], Object.getOwnPropertyDescriptors(original));
  }
}

// `current` gives the test file that is running, where several share their modules.
function watchTouches(current = currentTest) {
  if (!modules.isListing()) return;
  currentTest = current;
  for (const holder of [fs, fs.promises]) {
    before(holder, [...READS, "createReadStream"], read);
    before(holder, LISTS, list);
    before(holder, ["glob", "globSync"], leave);
  }
  before(childProcess, ["spawnSync", "execSync", "execFileSync"], leave);
  before(childProcess.ChildProcess.prototype, ["spawn"], leave);
  before(require("net").Socket.prototype, ["connect"], leave);
  threads.Worker = class Worker extends threads.Worker {
    constructor(...args) {
      attempt(leave);
      super(...args);
    }
  };
}

// Puts all that is touched down to this test file, until the returned function is called.
function watchAlone(test) {
  const files = (touched = new Set());
  return () => {
    touched = undefined;
    if (files.delete(ANYTHING)) modules.write("open", test);
    modules.write(
      "loaded",
      test,
      [...files].map((file) => file.slice(root.length + 1)),
    );
    modules.write("watched", test);
  };
}

module.exports = { watchAlone, watchTouches };
