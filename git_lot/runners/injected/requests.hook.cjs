// Notes what a gate's node asks for beyond the tree; requests.py gives the format. No value is written.
"use strict";
const fs = require("fs");
const Module = require("module");
const path = require("path");
const { fileURLToPath } = require("url");

// Kept from the start, since tests replace them.
const { closeSync, existsSync, openSync, writeSync } = fs;
const { captureStackTrace } = Error;
const scratch = path.dirname(__dirname);
const root = fs.readFileSync(path.join(__dirname, "root"), "utf8");
const list = path.join(scratch, "results", `requests-${process.pid}.asked`);
const PRELOAD = `--require=${__filename}`;
const WORKER = /\/(jest-worker\/build|tinypool\/dist|vitest\/dist\/workers|mocha\/lib)\/.*\.[cm]?js$/;
// Looking at the stack is slow, and a library may ask for one name in a loop.
const MOST_IDLE_LOOKS = 30;
const written = new Set();
const paths = new Set();
const idleLooks = new WeakMap(); // by copy of process.env, of which Jest makes one for each test file

// Nothing that goes wrong with a note may reach the code that is being watched.
function quietly(action, ...args) {
  try {
    action(...args);
  } catch {}
}

// Returns whether it is new.
function note(kind, place, name = "") {
  const fact = `${kind}\0${place}\0${name}\0`;
  if (written.has(fact)) return false;
  written.add(fact);
  const descriptor = openSync(list, "a");
  writeSync(descriptor, fact);
  closeSync(descriptor);
  return true;
}

const asPath = (file) => (String(file).startsWith("file:") ? fileURLToPath(String(file)) : String(file));
const isInstalled = (file) => file.includes("/node_modules/") || file.startsWith(`${scratch}/`);
const isInTree = (file) => file.startsWith(`${root}/`) && !isInstalled(file.slice(root.length));

function callers(above) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder = {};
  try {
    Object.assign(Error, { prepareStackTrace: (_, sites) => sites, stackTraceLimit: 6 });
    captureStackTrace(holder, above);
    return holder.stack.map((site) => asPath(site.getFileName() ?? site.getScriptNameOrSourceURL() ?? ""));
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

// The tree's file that asks, itself or by handing the name to a library.
function askerOf(name, trap) {
  const files = callers(trap).filter(Boolean);
  const file = files.find(isInTree);
  if (!file || file === files[0]) return file;
  const isNamed = new RegExp(`(?<!stubEnv\\(.|\\w)${name}\\b`).test(fs.readFileSync(file, "utf8"));
  return isNamed ? file : undefined;
}

function unsetVariable(name, env, trap) {
  if (!/^\w+$/.test(name)) return;
  if (!idleLooks.has(env)) idleLooks.set(env, new Map());
  const looks = idleLooks.get(env);
  const count = looks.get(name) ?? 0;
  if (count >= MOST_IDLE_LOOKS) return;
  const file = askerOf(name, trap);
  if (!file || !note("variable", file, name)) looks.set(name, count + 1);
}

// Only a name that is not set reaches the prototype, which Jest's copies of process.env share.
function watchVariables() {
  const isVariable = (target, name) => typeof name === "string" && !(name in target);
  const traps = {
    get(target, name, env) {
      if (isVariable(target, name)) quietly(unsetVariable, name, env, traps.get);
      return Reflect.get(target, name, env);
    },
    has(target, name) {
      if (isVariable(target, name)) quietly(unsetVariable, name, target, traps.has);
      return name in target;
    },
  };
  Object.setPrototypeOf(process.env, new Proxy(Object.getPrototypeOf(process.env), traps));
}

function lookedFor(given) {
  if (typeof given !== "string" && !given?.href) return;
  const name = asPath(given);
  if (isInstalled(name)) return;
  const file = path.resolve(name);
  if (paths.has(file)) return;
  paths.add(file);
  if (!file.startsWith(`${root}/`)) note("outside", file);
  else if (!existsSync(file)) note("missing", file);
}

// Node's loaders, Jest and Vite read modules through these too.
function watchFiles() {
  const watched = [
    [fs, ["readFileSync", "readFile", "createReadStream", "existsSync"]],
    [fs.promises, ["readFile"]],
  ];
  for (const [holder, names] of watched) {
    for (const name of names) {
      const original = holder[name];
      holder[name] = function (file) {
        quietly(lookedFor, file);
        return original.apply(this, arguments);
      };
      Object.defineProperties(holder[name], Object.getOwnPropertyDescriptors(original));
    }
  }
  const resolve = Module._resolveFilename;
  Module._resolveFilename = function (request, parent) {
    try {
      return resolve.apply(this, arguments);
    } catch (error) {
      // For a package whose `main` is not there, the message has that file.
      const [, name] = /^Cannot find module '([./].*?)'/.exec(error?.message) ?? [];
      if (name) quietly(lookedFor, path.resolve(parent?.path ?? "", name));
      throw error;
    }
  };
}

// A runner takes our preload out of NODE_OPTIONS, but its own workers load the tests.
function followIntoWorkers() {
  const { prototype } = require("child_process").ChildProcess;
  const { spawn } = prototype;
  prototype.spawn = function (options) {
    const at = options.file === process.execPath ? options.args.findIndex((word) => WORKER.test(word)) : -1;
    if (at > 0 && !/^(-r|--require|--import)$/.test(options.args[at - 1])) options.args.splice(at, 0, PRELOAD);
    return spawn.call(this, options);
  };
  const threads = require("worker_threads");
  threads.Worker = class Worker extends threads.Worker {
    constructor(script, options) {
      const execArgv = [...(options?.execArgv ?? []), PRELOAD];
      super(script, WORKER.test(String(script)) ? { ...options, execArgv } : options);
    }
  };
}

if (process.execArgv.includes(PRELOAD)) process.execArgv.splice(process.execArgv.indexOf(PRELOAD), 1);
watchVariables();
watchFiles();
followIntoWorkers();
