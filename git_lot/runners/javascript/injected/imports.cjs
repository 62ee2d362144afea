// Which files a script imports. Node 18 and 20 tell that of an ES module only to a costly loader thread,
// so this searches the script's text. It is done here, since only node and the runner can resolve the names.
"use strict";
const { readFileSync, realpathSync, statSync } = require("fs");
const { _cache: required, createRequire, isBuiltin } = require("module");
const path = require("path");
const { fileURLToPath } = require("url");
const { cwd } = require("./process.cjs");
const { SCRIPT, isInTree } = require("./requests.cjs");
const { attempt } = require("./unnoticed.cjs");

const ENDINGS = [".js", ".ts", ".tsx", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".json"];
const IMPORT = /\b(?:from|import|require|(?:require|import)Actual)\s*\(?\s*["'`]([^"'`\n]+)["'`]/g;
// Also what a script may start, or load in a way of its own.
const MENTION = new RegExp(`${IMPORT.source}|["'\`](\\.\\.?/[^"'\`\\n]*|[\\w/.-]+\\.[cm]?[jt]sx?)["'\`]`, "g");

// Not the likes of `Buffer.from("text")`.
const SURE_IMPORT = /(?:(?<![.\w])from|\bimport\s*\(?|\brequire\s*\()\s*["']([^"'\n]+)["']/g;
const COMPUTED_IMPORT =
  /\b(?:require|import)(?:Actual)?\s*\((?!\s*(["'`])[^"'`$\n]*\1\s*[,)])|\bimport\.meta\.glob|\brequire\.context/;
// A test file's own environment, and module hooks.
const NAMES_PLUGIN = /(?:@(?:jest|vitest)-environment\s+|\bregister\(\s*(?:new URL\()?["'])(\.\.?\/[^\s"']+)/g;

const isFile = (file) => Boolean(attempt(statSync, file, { throwIfNoEntry: false })?.isFile());
const textOf = (file) => attempt(readFileSync, file, "utf8") ?? "";
const manifestOf = (file) => attempt(JSON.parse, textOf(file).trim()) ?? {};

// Returns every string in a value, however deeply it lies.
function stringsIn(value) {
  if (typeof value === "string") return [value];
  return value && typeof value === "object" ? Object.values(value).flatMap(stringsIn) : [];
}

function nearest(directory, name) {
  const file = path.join(directory, name);
  if (isFile(file)) return file;
  return directory === path.dirname(directory) ? undefined : nearest(path.dirname(directory), name);
}

// Returns the file that a path stands for, by node's rules and those of TypeScript and bundlers.
function completed(stem) {
  const typed = stem.replace(/\.([cm]?)js(x?)$/, ".$1ts$2");
  const endings = [...ENDINGS, ...ENDINGS.map((ending) => `/index${ending}`)];
  const found = [stem, typed, ...endings.map((ending) => stem + ending)].find(isFile);
  return found && realpathSync.native(found);
}

// Returns the files by which others use the package with this package.json.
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

// Returns the config files that a JSON config extends.
function basesIn(text) {
  const [, bases = ""] = /"extends"\s*:\s*(\[[^\]]*\]|"[^"]*")/.exec(text) ?? [];
  return stringsIn(attempt(JSON.parse, bases));
}

// Follows imports through the tree, and gives each fact to `write`.
class Walk {
  // `mapped(specifier)` gives [target, whether the config spells it out] if an alias applies.
  // `resolveOther(importer, specifier)` is the runner's own resolution.
  // `seesLoads` is true if the hook notes all that the runner loads, however it was named.
  constructor(write, { mapped = () => undefined, resolveOther = () => undefined, seesLoads = false }) {
    Object.assign(this, { write, mapped, resolveOther, seesLoads });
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
      this.write("alias", file);
      if ((plain || isBuiltin(specifier)) && !isOwnName) this.replacements.add(file);
    }
    return file;
  }

  // A loader may have aliases of its own, and a package of the tree may export another file to `import`.
  isKnown(importer, specifier) {
    if (this.seesLoads || isBuiltin(specifier) || specifier.startsWith("node:")) return true;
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
      const isScript = SCRIPT.test(file) || text.startsWith("#!");
      const code = isScript ? text.replace(/^\s*(\/\/|\/?\*).*/gm, "") : ""; // without comments
      const named = [...code.matchAll(starts.has(file) ? MENTION : IMPORT)].map((found) => found[1] ?? found[2]);
      const imported = (/\.jsonc?$/.test(file) ? basesIn(text) : named).map((name) => this.target(file, name));
      const hasUnknown = [...code.matchAll(SURE_IMPORT)].some(([, name]) => !this.isKnown(file, name));
      if (hasUnknown || COMPUTED_IMPORT.test(code)) this.write("open", file);
      for (const [, name] of text.matchAll(NAMES_PLUGIN)) {
        const plugin = resolve(path.dirname(file), name) ?? resolve(cwd, name);
        this.write("plugin", plugin);
        pending.push(plugin);
      }
      // These include what a computed name led to.
      imported.push(...(required[file]?.children?.map((child) => child.filename) ?? []));
      for (const other of imported) this.write("import", file, other);
      pending.push(...imported);
    }
  }
}

module.exports = { Walk, completed, isFile, nearest, publicFiles, resolve, stringsIn, textOf };
