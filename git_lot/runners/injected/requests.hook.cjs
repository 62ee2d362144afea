// Notes what a gate's node asks for, and what it starts; requests.py gives the format.
"use strict";
const fs = require("fs");
const Module = require("module");
const path = require("path");
const { fileURLToPath } = require("url");

// Kept from the start, since tests replace them.
const { closeSync, existsSync, lstatSync, openSync, readdirSync, statSync, writeSync } = fs;
const { captureStackTrace } = Error;
const scratch = path.dirname(__dirname);
const root = fs.readFileSync(path.join(__dirname, "root"), "utf8");
const list = path.join(scratch, "results", `requests-${process.pid}.asked`);
const PRELOAD = `--require ${JSON.stringify(__filename)}`;
const UNREAD = 1e12; // the access time of a file that nothing has read
const SIZES_AND_TIMES = ["size", "blocks"].concat(
  ["mtime", "ctime", "birthtime"].flatMap((name) => [name, `${name}Ms`, `${name}Ns`]),
);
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
  const before = lookedFor;
  for (const name of ["readFileSync", "readFile", "createReadStream", "existsSync"]) watch(fs, name, { before });
  watch(fs.promises, "readFile", { before });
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

// Only the use of a size or time counts, since tools ask for the type of every file that they pass.
function watchFields(status) {
  if (Number(status?.atimeMs) !== UNREAD) return;
  for (const name of SIZES_AND_TIMES.filter((field) => Object.hasOwn(status, field))) {
    let value = status[name];
    const get = () => (quietly(note, "status", "", status.ino), value);
    Object.defineProperty(status, name, { get, set: (given) => (value = given) });
  }
}

// `before` gets the arguments, and `after` the result, however the function hands that over.
function watch(holder, name, { before, after }) {
  const original = holder[name];
  const passOn = (result) => (quietly(after, result), result);
  holder[name] = function (...args) {
    if (before) quietly(before, ...args);
    if (!after) return original.apply(this, args);
    const callback = args.at(-1);
    if (typeof callback === "function") args[args.length - 1] = (...given) => (passOn(given[1]), callback(...given));
    const result = original.apply(this, args);
    return result instanceof Promise ? result.then(passOn) : passOn(result);
  };
  Object.defineProperties(holder[name], Object.getOwnPropertyDescriptors(original));
}

// A copy may share the file's blocks without reading them.
function copied(given) {
  const source = asPath(given);
  const status = statSync(source);
  if (status.atimeMs === UNREAD) note("status", "", status.ino);
  if (status.isDirectory() && isInTree(`${path.resolve(source)}/`) && !lstatSync(source).isSymbolicLink()) {
    for (const name of readdirSync(source)) quietly(copied, path.join(source, name));
  }
}

function watchStatus() {
  const after = watchFields;
  for (const name of ["stat", "lstat", "fstat", "statSync", "lstatSync", "fstatSync"]) watch(fs, name, { after });
  for (const name of ["stat", "lstat"]) watch(fs.promises, name, { after });
  watch(fs.promises, "open", { after: (handle) => watch(handle, "stat", { after }) });
  for (const name of ["copyFile", "copyFileSync", "cp", "cpSync", "openAsBlob"].filter((name) => fs[name])) {
    watch(fs, name, { before: copied });
    if (fs.promises[name]) watch(fs.promises, name, { before: copied });
  }
}

function started(program, words, env, cwd) {
  const folders = program.includes("/") ? [""] : (env.PATH ?? "/usr/bin:/bin").split(":");
  const found = folders.map((folder) => path.resolve(asPath(cwd ?? ""), folder, program)).find(existsSync);
  // A search that finds the system's programs before our links leaves no trace.
  const lookups = `${scratch}/lookups`;
  const first = env.PATH?.split(":").find((folder) => [lookups, "/usr/bin", "/bin"].includes(folder));
  const isWatched = first === lookups && env.NODE_OPTIONS?.includes(scratch);
  if (found) note(isWatched ? "started" : "started bare", found, words.join(" "));
}

function watchPrograms() {
  const children = require("child_process");
  const fromPairs = (pairs) => Object.fromEntries(pairs.map((pair) => pair.split(/=(.*)/s)));
  watch(children.ChildProcess.prototype, "spawn", {
    before: ({ file, args, envPairs, cwd }) => started(file, args, fromPairs(envPairs), cwd),
  });
  // These don't go through that class.
  for (const name of ["spawnSync", "execFileSync", "execSync"]) {
    watch(children, name, {
      before(command, ...rest) {
        const { shell, env, cwd } = rest.find((given) => given && !Array.isArray(given)) ?? {};
        const program = typeof shell === "string" ? shell : shell || name === "execSync" ? "/bin/sh" : command;
        started(program, [command, ...(rest.find(Array.isArray) ?? [])], env ?? process.env, cwd);
      },
    });
  }
}

// A script may have reset it, and the processes that this one starts must be watched too.
if (!process.env.NODE_OPTIONS?.includes(PRELOAD)) {
  process.env.NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ""} ${PRELOAD}`;
}
watchVariables();
watchFiles();
watchStatus();
watchPrograms();
quietly(note, "interpreter", "", "node");
