// Notes what a gate's node reads, starts and connects to; reads/requests.py gives the format.
// Only this file watches those calls. The runners' hooks hear of them through `listeners`.
"use strict";
const fs = require("fs");
const path = require("path");
const { fileURLToPath } = require("url");
const { apply, attempt, nativeSpawn, unnoticed, wrap } = require("./unnoticed.cjs");

const scratch = path.dirname(__dirname);
const root = fs.readFileSync(path.join(__dirname, "root"), "utf8");
const { GIT_LOT_PYTHON } = process.env;
const UNREAD = 1e12; // the access time of a file that nothing has read
const SIZE_OR_TIME = /^(size|blocks|(m|c|birth)time([MN]s)?)$/;
const LOADER = /^node:internal\/modules\/|\/node_modules\/(jest-runtime|jest-haste-map|@jest\/transform|vite|jiti)\//;
const SCRIPT = /\.([cm]?[jt]s|[jt]sx|vue|svelte|coffee)$/;
const PASSES_ON = /^$|^node:(internal\/)?fs\b|\/node_modules\/graceful-fs\//;
const written = new Set();
const listeners = {
  read: [], // (file, callers), for a file of the tree
  reachedAnyFile: [], // (callers), by listing a folder of the tree, starting a process or calling a server
  spawn: [], // (arguments, child); these two may change the arguments
  thread: [], // (arguments)
};

const tell = (event, ...args) => listeners[event].forEach((listener) => listener(...args));
const asPath = (name) => (String(name).startsWith("file:") ? fileURLToPath(String(name)) : String(name));
const isInstalled = (file) => file.includes("/node_modules/") || file.startsWith(`${scratch}/`);
const isInTree = (file) =>
  typeof file === "string" && file.startsWith(`${root}/`) && !file.includes("/node_modules/", root.length);

function note(kind, place, name = "") {
  const fact = [kind, place, name].map((field) => `${String(field).replaceAll("\0", "@")}\0`).join("");
  if (!written.has(fact)) fs.appendFileSync(`${scratch}/results/requests-${process.pid}.asked`, fact);
  written.add(fact);
}

// Nothing that goes wrong with a note may reach the code that is being watched.
const quietly = unnoticed((action, args) => {
  try {
    action(...args);
  } catch {
    attempt(fs.mkdirSync, `${scratch}/results/lost`);
  }
});

// Calls `action` with the arguments of each call, before it is made. The listeners for `event` hear first.
function watch(holder, names, action, event) {
  const hear = (args, self) => (event && tell(event, args, self), action(...args));
  for (const name of names) wrap(holder, name, (proceed, args, self) => (quietly(hear, [args, self]), proceed()));
}

// Most paths lie in installed packages. Passing these over at once saves a tenth of a run of Jest.
const { includes } = String.prototype;
const isPlainlyInstalled = (path) =>
  typeof path === "string" && apply(includes, path, ["/node_modules/", root.length]) && !apply(includes, path, [".."]);

function watchPath(holder, names, action) {
  const around = (proceed, args) => (isPlainlyInstalled(args[0]) || quietly(action, args), proceed());
  for (const name of names) wrap(holder, name, around);
}

// Returns the file and function name of each caller, innermost first.
function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, sites) => sites, stackTraceLimit: 100 });
  const { stack } = new Error();
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  if (!Array.isArray(stack)) return []; // another stack is being formatted
  return stack
    .map((site) => ({ file: asPath(site.getFileName() ?? "").split("?")[0], name: site.getFunctionName() }))
    .filter(({ file }) => !PASSES_ON.test(file) && !file.startsWith(`${scratch}/`));
}

// Returns undefined for a descriptor, for what node will refuse, and for installed packages.
function watchedPath(given) {
  const isPath = typeof given === "string" || Buffer.isBuffer(given) || given?.protocol === "file:";
  const name = isPath ? (given.href ? asPath(given.href) : String(given)) : "";
  if (!name || name.includes("\0")) return undefined;
  const file = path.resolve(name);
  return isInTree(`${file}/`) || !isInstalled(file) ? file : undefined;
}

function read(given) {
  const file = watchedPath(given);
  if (!file) return;
  const frames = callers();
  const reader = frames.find((frame) => isInTree(frame.file));
  // A compiler may stand between node's loader and a script.
  const helpers = SCRIPT.test(file) ? frames.slice(0, reader && frames.indexOf(reader)) : frames.slice(0, 1);
  if (helpers.some((frame) => LOADER.test(frame.file))) note("loaded", file);
  else note("read", file, reader?.file);
  // A link in the run's own folders may not outlast it.
  const real = attempt(fs.realpathSync.native, file) ?? file;
  if (real !== file) note("loaded", real);
  if (isInTree(file)) tell("read", file, frames);
}

function opened(given, flags) {
  const onlyWrites = typeof flags === "string" ? !/r|a.*\+/.test(flags) : flags & fs.constants.O_WRONLY;
  if (!onlyWrites) read(given);
}

function listed(given) {
  const folder = watchedPath(given);
  if (!folder) return;
  if (isInTree(`${folder}/`)) tell("reachedAnyFile", callers());
  else if (callers().some(({ file }) => isInTree(file))) note("listed", folder);
}

// Code that asks whether a file outside is there would most likely read it.
function lookedFor(given) {
  const file = watchedPath(given);
  if (file && !isInTree(`${file}/`) && isInTree(callers()[0]?.file)) read(file);
}

// A copy may share the file's blocks without reading them.
function copied(given) {
  const source = watchedPath(given);
  const status = attempt(fs.statSync, source);
  if (status?.atimeMs === UNREAD) note("status", "", status.ino);
  if (!status?.isDirectory()) return read(source);
  listed(source);
  if (fs.lstatSync(source).isSymbolicLink()) return;
  for (const name of fs.readdirSync(source)) copied(path.join(source, name));
}

// Only the use of a size or time counts, since tools ask for the type of every file that they pass.
function watchFields(status) {
  for (const name of Object.keys(status).filter((field) => SIZE_OR_TIME.test(field))) {
    let value = status[name];
    const get = () => (quietly(note, ["status", "", status.ino]), value);
    Object.defineProperty(status, name, { get, set: (given) => (value = given) });
  }
}

function watched(status) {
  if (status?.atimeMs == UNREAD) quietly(watchFields, [status]); // it may be a BigInt
  return status;
}

function takeStatus(proceed, args) {
  const callback = args[args.length - 1];
  if (typeof callback === "function") {
    args[args.length - 1] = (...given) => (watched(given[1]), apply(callback, undefined, given));
  }
  return watched(proceed());
}

// Node's loaders, Jest and Vite read modules through these too.
function watchFiles() {
  const both = (...names) => names.flatMap((name) => [name, `${name}Sync`]);
  const awaitStatus = async (proceed) => watched(await proceed());
  for (const holder of [fs, fs.promises]) {
    watchPath(holder, [...both("readFile", "link"), "createReadStream"], read);
    watchPath(holder, both("open"), opened);
    watchPath(holder, [...both("copyFile", "cp"), "openAsBlob"], copied);
    watchPath(holder, both("readdir", "opendir"), listed);
    watch(holder, both("glob", "symlink"), () => tell("reachedAnyFile", callers()));
  }
  watchPath(fs, ["existsSync"], lookedFor);
  watch(process, ["loadEnvFile"], (file = ".env") => read(file));
  for (const name of both("stat", "lstat", "fstat")) wrap(fs, name, takeStatus);
  for (const name of ["stat", "lstat"]) wrap(fs.promises, name, awaitStatus);
  wrap(fs.promises, "open", async (proceed) => {
    const handle = await proceed();
    wrap(handle, "stat", awaitStatus);
    return handle;
  });
}

const isWatched = (env) => env.NODE_OPTIONS?.includes(scratch) && env.GIT_LOT_PYTHON === GIT_LOT_PYTHON;

function started({ file, args, envPairs, cwd }) {
  const env = Object.fromEntries(envPairs.map((pair) => pair.split(/=(.*)/s)));
  const folders = file.includes("/") ? [""] : (env.PATH ?? "/usr/bin:/bin").split(":");
  const found = folders.map((folder) => path.resolve(asPath(cwd ?? ""), folder, file)).find(fs.existsSync);
  if (found) note(isWatched(env) ? "started" : "started bare", found, args.join(" "));
  tell("reachedAnyFile", callers());
}

function startedThread(_, options) {
  const env = typeof options?.env === "object" ? options.env : process.env;
  if (!env?.NODE_OPTIONS?.includes(scratch)) note("unknown", "", "it started a thread without our hook");
  tell("reachedAnyFile", callers());
}

function connected(target, host) {
  if (Array.isArray(target)) return connected(target[0]);
  if (target && typeof target === "object") return connected(target.path || target.port, target.host);
  if (/\/tsx-\w+\/\d+\.pipe$/.test(target)) return; // tsx looks for its own parent process
  if (typeof target === "string" && isNaN(target)) note("connected", "", path.resolve(target));
  else note("connected", "", `${(typeof host === "string" && host) || "localhost"}:${target}`);
  tell("reachedAnyFile", callers());
}

// Two numbers are the range of the message, for a socket that is connected.
function sent(_, ...rest) {
  const numbers = rest.filter((given) => /^\d+$/.test(given));
  if (numbers.length % 2) connected(numbers.at(-1), rest[numbers.length]);
}

function watchNetwork() {
  const datagrams = require("dgram").Socket.prototype;
  watch(require("net").Socket.prototype, ["connect"], connected);
  watch(datagrams, ["connect"], connected);
  watch(datagrams, ["send"], sent);
}

module.exports = { SCRIPT, asPath, isInTree, listeners, root, scratch, watch };

watchFiles();
watchNetwork();
watch(require("child_process").ChildProcess.prototype, ["spawn"], started, "spawn");
watch(nativeSpawn, ["spawn"], started);
watch(require("worker_threads"), ["Worker"], startedThread, "thread");
quietly(note, ["interpreter", process.execPath, "node"]);
if (!nativeSpawn.spawn) quietly(note, ["unknown", "", "node does not let us see what it starts"]);
