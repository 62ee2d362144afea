// Which files a script imports. Node 18 and 20 tell that of an ES module only to a costly loader thread,
// so this reads the script's text.
"use strict";
const { readFileSync, realpathSync, statSync } = require("fs");
const { createRequire, isBuiltin } = require("module");
const path = require("path");
const { fileURLToPath } = require("url");
const { SCRIPT } = require("./requests.hook.cjs");
const { attempt } = require("./unnoticed.cjs");

const ENDINGS = [".js", ".ts", ".tsx", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".json"];
const IMPORT = /\b(?:from|import|require|(?:require|import)Actual)\s*\(?\s*["'`]([^"'`\n]+)["'`]/g;
// Also what a script may start, or load in a way of its own.
const MENTION = new RegExp(`${IMPORT.source}|["'\`](\\.\\.?/[^"'\`\\n]*|[\\w/.-]+\\.[cm]?[jt]sx?)["'\`]`, "g");

// Not the likes of `Buffer.from("text")`.
const SURE_IMPORT = /(?:(?<![.\w])from|\bimport\s*\(?|\brequire\s*\()\s*["']([^"'\n]+)["']/g;
const COMPUTED_IMPORT =
  /\b(?:require|import)(?:Actual)?\s*\((?!\s*(["'`])[^"'`$\n]*\1\s*[,)])|\bimport\.meta\.glob|\brequire\.context/;

const isFile = (file) => Boolean(attempt(statSync, file, { throwIfNoEntry: false })?.isFile());
const textOf = (file) => attempt(readFileSync, file, "utf8") ?? "";
const manifestOf = (file) => attempt(JSON.parse, textOf(file).trim()) ?? {};

// Every string in a value, however deeply it lies.
function stringsIn(value) {
  if (typeof value === "string") return [value];
  return value && typeof value === "object" ? Object.values(value).flatMap(stringsIn) : [];
}

function nearest(directory, name) {
  const file = path.join(directory, name);
  if (isFile(file)) return file;
  return directory === path.dirname(directory) ? undefined : nearest(path.dirname(directory), name);
}

// The file that a path stands for, by node's rules and those of TypeScript and bundlers.
function completed(stem) {
  const typed = stem.replace(/\.([cm]?)js(x?)$/, ".$1ts$2");
  const endings = [...ENDINGS, ...ENDINGS.map((ending) => `/index${ending}`)];
  const found = [stem, typed, ...endings.map((ending) => stem + ending)].find(isFile);
  return found && realpathSync.native(found);
}

// The files by which others use the package with this package.json.
function publicFiles(manifest) {
  const { name, main, module, source, browser, bin, exports, files } = manifestOf(manifest);
  const usual = ["index", "src/index", /preset/.test(name) && "jest-preset"];
  const names = stringsIn([main, module, source, browser, bin, exports, files, usual]);
  return names.map((word) => completed(path.resolve(path.dirname(manifest), word))).filter(Boolean);
}

function resolveAnew(directory, specifier) {
  if (specifier.startsWith("file:")) return attempt(fileURLToPath, specifier);
  if (isBuiltin(specifier)) return undefined;
  const file = /^[./]/.test(specifier) && completed(path.resolve(directory, specifier));
  const found = file || attempt(createRequire(path.join(directory, "_")).resolve, specifier);
  if (found || !/^[@\w]/.test(specifier)) return found;
  // `require` can't resolve a package that exports for `import` alone.
  const manifest = nearest(directory, `node_modules/${specifier}/package.json`);
  return manifest && publicFiles(manifest)[0];
}

const resolved = new Map();
function resolve(directory, specifier) {
  const key = `${directory}\0${specifier}`;
  if (!resolved.has(key)) resolved.set(key, resolveAnew(directory, specifier));
  return resolved.get(key);
}

const isScript = (file, text) => SCRIPT.test(file) || text.startsWith("#!");
const withoutComments = (text) => text.replace(/^\s*(\/\/|\/?\*).*/gm, "");

// Whether a script may import what its text does not tell. `isKnown` is asked of each specifier.
function hidesImports(file, text, isKnown) {
  if (!isScript(file, text)) return false;
  const code = withoutComments(text);
  return COMPUTED_IMPORT.test(code) || [...code.matchAll(SURE_IMPORT)].some(([, specifier]) => !isKnown(specifier));
}

function specifiersIn(file, text, withMentions) {
  if (/\.jsonc?$/.test(file)) {
    const [, bases = ""] = /"extends"\s*:\s*(\[[^\]]*\]|"[^"]*")/.exec(text) ?? [];
    return stringsIn(attempt(JSON.parse, bases));
  }
  if (!isScript(file, text)) return [];
  const code = withoutComments(text);
  return [...code.matchAll(withMentions ? MENTION : IMPORT)].map((found) => found[1] ?? found[2]);
}

module.exports = {
  completed,
  hidesImports,
  isFile,
  manifestOf,
  nearest,
  publicFiles,
  resolve,
  specifiersIn,
  stringsIn,
  textOf,
};
