// Lists the tree's files that a runner loads, as what, and their imports; module_graph.py gives the format.
// All processes of one run append to one list, and the first of them completes it as it exits.
"use strict";
const Module = require("module");
const path = require("path");
const { Walk, completed, isFile, nearest, publicFiles, resolve, textOf } = require("./imports.cjs");
const { appender, cwd, resultFile } = require("./process.cjs");
const { isInTree, listeners, root } = require("./requests.cjs");
const { listsModules } = require("./task.cjs");
const { attempt, unnoticed, wrap } = require("./unnoticed.cjs");

const NODE_FLAGS = {
  setup: /^(-r|--require|--import|--test-global-setup)$/,
  plugin: /^--((experimental-)?loader|test-reporter)$/,
  config: /^--(env-file(-if-exists)?|experimental-config-file)$/,
};
const SNAPSHOT_LIBRARY = /\/node_modules\/(@[^/]+\/)?[^/]*snap-?shot|^node:internal\/test_runner\/snapshot/;
// These start a compiler's process for the files that a test imports.
const COMPILER = /\/node_modules\/(tsx|esbuild-register|esbuild-jest)\//;
const written = new Set();
const patches = [];
let append;
let alone; // the test file that has the modules to itself, and the files that it has touched

// Adds a fact to the list, if it is new and all its files are in the tree.
function write(kind, ...files) {
  if (!append || !files.every(isInTree)) return;
  const key = [kind, ...files].join("\0");
  if (!written.has(key)) append(kind, ...files);
  written.add(key);
}

// Lists files as this kind. Each name is a path from `directory`, or a module's name; other values are passed over.
const note = unnoticed((kind, names, directory = cwd) => {
  for (const name of append ? [names].flat() : []) {
    if (typeof name !== "string" || !name) continue;
    const given = path.resolve(directory, name);
    write(kind, isFile(given) ? given : (completed(given) ?? resolve(directory, name)));
  }
});

function noteNodeFlags() {
  const options = (process.env.NODE_OPTIONS ?? "").match(/(?:"[^"]*"|\S)+/g) ?? [];
  const words = [...process.execArgv, ...options.map((word) => word.replaceAll('"', ""))];
  words.forEach((word, at) => {
    const [flag, ...value] = word.split("=");
    const kind = Object.keys(NODE_FLAGS).find((each) => NODE_FLAGS[each].test(flag));
    if (kind) note(kind, value.length ? value.join("=") : words[at + 1]);
  });
}

// `patch` is given the exports of each CommonJS module whose path matches, and may return others.
function onLoad(pattern, patch) {
  if (patches.push({ pattern, patch }) > 1) return;
  const applyPatches = unnoticed((loaded, file) => {
    for (const each of patches) {
      if (each.pattern.test(file)) loaded.exports = each.patch(loaded.exports) ?? loaded.exports;
    }
  });
  wrap(Module.prototype, "load", (proceed, args, loaded) => (proceed(), applyPatches(loaded, args[0])));
}

// Notes each file that is read, required or imported while `isDue(file, callers)`.
function watchConfig(isDue) {
  listeners.read.push((file, frames) => isDue(file, frames) && isFile(file) && note("plugin", file));
}

// Notes what tests depend on beyond their imports. `currentTest` gives the test file that is running.
function watchTouches(currentTest = () => undefined) {
  // A helper may keep what it has read for the tests of other files.
  const ownersOf = (frames) => (alone ? [alone.test] : [currentTest(), ...frames.map((frame) => frame.file)]);
  listeners.read.push((file, frames) => {
    if (alone) alone.files.add(file.slice(root.length + 1));
    else for (const owner of ownersOf(frames)) write("touch", owner, file);
  });
  listeners.reachedAnyFile.push((frames) => {
    // A compiler is also among the outer callers of a module's top-level code.
    const caller = frames.find(({ file }) => isInTree(file) || COMPILER.test(file));
    if (!COMPILER.test(caller?.file)) for (const owner of ownersOf(frames)) write("open", owner);
  });
}

// Puts all that is touched down to this test file, until the returned function is called.
function watchAlone(test) {
  const { files } = (alone = { test, files: new Set() });
  return unnoticed(() => {
    alone = undefined;
    append?.("loaded", test, [...files]);
    write("watched", test);
  });
}

function watchBabel() {
  onLoad(/\/@babel\/core\/lib\/config\/config-chain\.js$/, (babel) => {
    const { buildRootChain } = babel;
    if (!buildRootChain) return;
    babel.buildRootChain = function* (...args) {
      const chain = yield* buildRootChain(...args);
      if (chain?.files) {
        note("config", [...chain.files]);
        for (const item of [...chain.plugins, ...chain.presets]) note("plugin", item.file?.resolved);
      }
      return chain;
    };
  });
}

// Has the runner's own further processes and threads, whose script `isOwn` accepts, run this hook too.
function followInto(isOwn, hook) {
  listeners.spawn.push(([{ file, args }]) => {
    if (file === process.execPath && args.some(isOwn)) args.splice(1, 0, `--require=${hook}`);
  });
  listeners.thread.push((args) => {
    const [script, options] = args;
    if (isOwn(String(script))) args[1] = { ...options, execArgv: [`--require=${hook}`, ...(options?.execArgv ?? [])] };
  });
}

// If `followInto` brought the hook here, joins the run's list and returns true.
function joinIfFollowed(hook) {
  if (!process.env.GIT_LOT_INSIDE || process.execArgv[0] !== `--require=${hook}`) return false;
  process.execArgv.shift(); // or the processes that tests fork would inherit it
  join();
  return true;
}

// Adds the imports of all that the list names, and ends it.
function complete(list, resolution) {
  const lines = textOf(list).split("\n").slice(0, -1);
  // The longest lines are of no use here.
  const facts = lines.filter((line) => !line.startsWith('["loaded"')).map((line) => JSON.parse(line));
  const filesOf = (kinds) => facts.filter(([kind]) => kinds.test(kind)).map((fact) => fact.at(-1));
  if (!filesOf(/^configured$/).length) return;
  const tests = filesOf(/^(tests|code_with_tests)$/);
  const beside = (files, name) => [...new Set(files.map(path.dirname))].map((at) => nearest(at, name));
  // Compilers in native code read these unseen.
  const typed = tests.filter((file) => /\.[cm]?tsx?$/.test(file));
  const configs = [...beside(typed, "tsconfig.json"), ...beside(tests, ".swcrc")];
  const entries = [...new Set(beside(tests, "package.json"))].filter(isInTree).flatMap(publicFiles);
  note("config", configs);
  note("public", entries);
  const walk = new Walk(write, resolution);
  walk.from([...tests, ...entries], true);
  walk.from([...configs, ...filesOf(/^(config|plugin|setup|import|touch|stray)$/)], false);
  for (const file of walk.replacements) {
    if (!walk.importedByName.has(file)) write("stand-in", file);
  }
  write("end");
}

// Adds to the list that `begin` started in another process.
function join() {
  if (!listsModules || !process.env.GIT_LOT_MODULES) return;
  append = appender(process.env.GIT_LOT_MODULES);
  noteNodeFlags();
  listeners.read.push((file, [caller]) => SNAPSHOT_LIBRARY.test(caller?.file) && write("snapshot", file));
}

// Starts a run's list. The runner's hook may fill in `resolution`, as `Walk` takes it, until the run ends.
function begin(runner, resolution = {}) {
  if (!listsModules) return;
  const list = resultFile(runner, "modules");
  process.env.GIT_LOT_MODULES = list;
  join();
  process.on("exit", unnoticed(() => attempt(complete, list, resolution)));
}

// Lists the files that the runner has chosen. The list of a runner that never gets this far is incomplete.
function noteChosen(kind, files) {
  note(kind, files);
  write("configured");
}

module.exports = {
  begin,
  followInto,
  join,
  joinIfFollowed,
  note,
  noteChosen,
  onLoad,
  watchAlone,
  watchBabel,
  watchConfig,
  watchTouches,
  write,
};
