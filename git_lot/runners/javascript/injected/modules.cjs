// Lists the tree's files that a runner loads, as what, and their imports; module_graph.py gives the format.
// All processes of one run append to one list, and the first of them completes it as it exits.
"use strict";
const Module = require("module");
const path = require("path");
const { journalAt, resultStem } = require("./preload.cjs");
const { isInTree, listeners } = require("./requests.hook.cjs");
const { attempt, before, unnoticed, wrap } = require("./unnoticed.cjs");
const { listsModules } = require("./task.cjs");
const { completed, isFile, manifestOf, nearest, publicFiles, resolve, textOf } = require("./imports.cjs");
const { hidesImports, specifiersIn } = require("./imports.cjs");

const NODE_FLAGS = {
  setup: /^(-r|--require|--import|--test-global-setup)$/,
  plugin: /^--((experimental-)?loader|test-reporter)$/,
  config: /^--(env-file(-if-exists)?|experimental-config-file)$/,
};
// A test file's own environment, and module hooks.
const NAMES_PLUGIN = /(?:@(?:jest|vitest)-environment\s+|\bregister\(\s*(?:new URL\()?["'])(\.\.?\/[^\s"']+)/g;
const SNAPSHOT_LIBRARY = /\/node_modules\/(@[^/]+\/)?[^/]*snap-?shot|^node:internal\/test_runner\/snapshot/;
const cwd = process.cwd();
const written = new Set();
const patches = [];
let append;

function write(...fact) {
  const key = fact.join("\0");
  if (!append || written.has(key)) return;
  written.add(key);
  append(...fact);
}

// Each name is a path from `directory`, or a module's name. Any other value is passed over.
const note = unnoticed((kind, names, directory = cwd) => {
  for (const name of append ? [names].flat() : []) {
    if (typeof name !== "string" || !name) continue;
    const given = path.resolve(directory, name);
    const file = isFile(given) ? given : (completed(given) ?? resolve(directory, name));
    if (isInTree(file)) write(kind, file);
  }
});

function noteImport(importer, file) {
  if (isInTree(importer) && isInTree(file)) write("import", importer, file);
}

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
  before(require("child_process").ChildProcess.prototype, "spawn", ([{ file, args }]) => {
    if (file === process.execPath && args.some(isOwn)) args.splice(1, 0, `--require=${hook}`);
  });
  before(require("worker_threads"), "Worker", (args) => {
    const [script, options] = args;
    if (isOwn(String(script))) args[1] = { ...options, execArgv: [`--require=${hook}`, ...(options?.execArgv ?? [])] };
  });
}

// If `followInto` brought the hook here, joins the run's list and returns true.
function joinIfFollowed(hook) {
  if (process.execArgv[0] !== `--require=${hook}`) return false;
  process.execArgv.shift(); // or the processes that tests fork would inherit it
  join();
  return true;
}

class Walk {
  // `mapped(specifier)` gives [target, whether the config spells it out] if an alias applies.
  // `resolveOther(importer, specifier)` is the runner's own resolution.
  // `seesLoads` is true if the hook notes all that the runner loads, however it was named.
  constructor({ mapped = () => undefined, resolveOther = () => undefined, seesLoads = false }) {
    Object.assign(this, { mapped, resolveOther, seesLoads });
    this.seen = new Set();
    this.importedByName = new Set();
    this.replacements = new Set();
  }

  target(importer, specifier) {
    const directory = path.dirname(importer);
    const plain = resolve(directory, specifier);
    const [alias, isSpelledOut] = this.mapped(specifier) ?? [];
    const file = alias && resolve(directory, alias);
    if (!file || file === plain) {
      this.importedByName.add(plain);
      return plain ?? attempt(this.resolveOther, importer, specifier);
    }
    if (isSpelledOut && isInTree(file)) {
      // An alias from a package's own name to its source replaces nothing.
      const { name } = manifestOf(nearest(path.dirname(file), "package.json"));
      const isOwnName = `${specifier}/`.startsWith(`${name}/`);
      write("alias", file);
      if ((plain || Module.isBuiltin(specifier)) && !isOwnName) this.replacements.add(file);
    }
    return file;
  }

  // A loader may have aliases of its own, and a package of the tree may export another file to `import`.
  isKnown(importer, specifier) {
    if (this.seesLoads || Module.isBuiltin(specifier) || specifier.startsWith("node:")) return true;
    const file = resolve(path.dirname(importer), specifier);
    return Boolean(file) && (specifier.startsWith(".") || !isInTree(file));
  }

  from(files, withMentions) {
    const pending = [...files];
    const starts = new Set(withMentions ? files : []);
    for (const file of pending) {
      if (this.seen.has(file) || !isInTree(file)) continue;
      this.seen.add(file);
      const text = textOf(file);
      const imported = specifiersIn(file, text, starts.has(file)).map((specifier) => this.target(file, specifier));
      if (hidesImports(file, text, (specifier) => this.isKnown(file, specifier))) write("open", file);
      for (const [, name] of text.matchAll(NAMES_PLUGIN)) {
        const plugin = resolve(path.dirname(file), name) ?? resolve(cwd, name);
        note("plugin", plugin);
        pending.push(plugin);
      }
      // These include what a computed name led to.
      const required = Module._cache[file]?.children?.map((child) => child.filename) ?? [];
      for (const other of [...imported, ...required]) noteImport(file, other);
      pending.push(...imported, ...required);
    }
  }
}

function complete(list, resolution) {
  // The longest lines are of no use here.
  const lines = () => textOf(list).split("\n").slice(0, -1);
  const facts = () => lines().flatMap((line) => (line.startsWith('["loaded"') ? [] : [JSON.parse(line)]));
  const filesOf = (kinds) => facts().flatMap((fact) => (kinds.test(fact[0]) ? [fact.at(-1)] : []));
  if (!filesOf(/^configured$/).length) return;
  const tests = filesOf(/^(tests|code_with_tests)$/);
  const beside = (files, name) => [...new Set(files.map(path.dirname))].map((at) => nearest(at, name));
  // Compilers in native code read these unseen.
  const typed = tests.filter((file) => /\.[cm]?tsx?$/.test(file));
  note("config", beside(typed, "tsconfig.json"));
  note("config", beside(tests, ".swcrc"));
  const walk = new Walk(resolution);
  const harness = filesOf(/^(config|plugin|setup)$/);
  const entries = [...new Set(beside(tests, "package.json"))].filter(isInTree).flatMap(publicFiles);
  note("public", entries);
  walk.from([...tests, ...entries], true);
  walk.from([...harness, ...filesOf(/^(import|touch|stray)$/)], false);
  for (const file of walk.replacements) {
    if (!walk.importedByName.has(file)) write("stand-in", file);
  }
  write("end");
}

// Adds to the list that `begin` started in another process.
function join() {
  if (!listsModules || !process.env.GIT_LOT_MODULES) return;
  append = journalAt(process.env.GIT_LOT_MODULES);
  noteNodeFlags();
  listeners.read.push((file, [caller]) => SNAPSHOT_LIBRARY.test(caller?.file) && write("snapshot", file));
}

// Starts a run's list. The runner's hook may fill in `resolution`, as `Walk` takes it, until the run ends.
function begin(runner, resolution = {}) {
  if (!listsModules) return;
  const list = `${resultStem(runner)}.modules`;
  process.env.GIT_LOT_MODULES = list;
  join();
  const finish = unnoticed(() => attempt(complete, list, resolution));
  process.on("exit", finish);
}

// Says that the runner got as far as choosing its tests; without this the list is incomplete.
const configured = () => write("configured");

module.exports = {
  begin,
  configured,
  followInto,
  join,
  joinIfFollowed,
  note,
  noteImport,
  onLoad,
  watchBabel,
  watchConfig,
  write,
};
