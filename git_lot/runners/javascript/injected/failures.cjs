// Says where a test failed and why, as `FILE:LINE: MESSAGE`, with its stack in the format of `rules/stacks.py`.
"use strict";
const { SourceMap } = require("module");
const path = require("path");
const { fileURLToPath, pathToFileURL } = require("url");
const { inspect, stripVTControlCharacters } = require("util");
const { isFile, textOf } = require("./imports.cjs");
const { cwd } = require("./process.cjs");
const { asPath, isInTree, root } = require("./requests.cjs");
const { attempt } = require("./unnoticed.cjs");

const FRAMES = [
  /^(?:\w+: )?(\/.+?): .* \((\d+):\d+\)$/, // a syntax error, from Babel
  /^(\/.+|file:.+):(\d+)$/, // or from node
  /^\s+at .*? \((.+):(\d+):(\d+)\)$/,
  /^\s+at (?:async )?(.+):(\d+):(\d+)$/,
];
const FRAME = new RegExp(FRAMES.map((each) => each.source).join("|"), "gm");
// A page that would crowd out the syntax error after it.
const JEST_ADVICE = /^Jest encountered an unexpected token[^]*?\nDetails:/;
const MOST_CHARACTERS = 20000;

// Returns the place in the source, for compiled code whose stack no source map was applied to.
function inSource({ file, line, column = 1 }) {
  const [, address] = /^\/\/# sourceMappingURL=(\S+)\s*$(?![^])/m.exec(textOf(file)) ?? [];
  if (!address) return undefined;
  const isInline = address.startsWith("data:");
  const location = new URL(isInline ? "" : address, pathToFileURL(file));
  const map = JSON.parse(isInline ? Buffer.from(address.split(",")[1], "base64") : textOf(location));
  const { originalSource, originalLine } = new SourceMap(map).findEntry(line - 1, column - 1);
  const source = path.resolve(path.dirname(fileURLToPath(location)), map.sourceRoot ?? "", originalSource);
  return isFile(source) ? { file: source, line: originalLine + 1 } : undefined;
}

function framesIn(stack) {
  return [...stripVTControlCharacters(stack).matchAll(FRAME)].map((found) => {
    const [name, line, column] = found.slice(1).filter(Boolean);
    return { file: attempt(() => path.resolve(cwd, asPath(name))), line, column };
  });
}

// Returns where the last of these texts stands, of those that the file has in this order.
function placeOfTexts(file, texts) {
  const source = textOf(file);
  let offset;
  for (const text of texts.filter(Boolean)) {
    const forms = [`"${text}"`, `'${text}'`, `\`${text}\``, text];
    offset = forms.map((form) => source.indexOf(form, offset)).find((at) => at >= 0) ?? offset;
  }
  return { file, line: offset === undefined ? undefined : source.slice(0, offset).split("\n").length };
}

function messageOf(error) {
  if (typeof error === "string") return error.split("\n    at ")[0];
  // From another process it may come with a stack alone.
  if (!error?.message || (!error.name && error.stack))
    return error?.stack ? messageOf(String(error.stack)) : inspect(error);
  return [error.name, error.message].filter(Boolean).join(": ") + (error.diff ? `\n${error.diff}` : "");
}

const isOwn = (frame) => frame?.line && isInTree(frame.file) && isFile(frame.file);

// Returns `FILE:LINE` from the root, or nothing for a place outside the tree.
function placeOf(frame) {
  const { file, line } = (frame.line && attempt(inSource, frame)) || frame;
  return isInTree(file) ? [file.slice(root.length + 1), line].filter(Boolean).join(":") : "";
}

// `error` is what was thrown, or its stack. If that has no frame in the tree, as for a time-out, the place is
// `declared`, or else that of `titles` in `file`. `during` says what failed, if that is not a test.
function describeFailure(error, { file = "", titles = [], declared, during }) {
  const stack = String(error?.stack ?? (typeof error === "string" ? error : ""));
  // Vitest gives `stacks`, with source maps applied, and `loc` for what it can't compile.
  const { loc } = error?.__vitest_rollup_error__ ?? error ?? {};
  const frames = [[loc], error?.stacks ?? [], framesIn(stack), [declared]].find((each) => each.some(isOwn)) ?? [];
  const place = placeOf(frames.find(isOwn) ?? placeOfTexts(file, titles));
  const message = stripVTControlCharacters(messageOf(error)).replace(JEST_ADVICE, "").trim();
  const calls = frames.map((frame) => `\x02${isOwn(frame) ? placeOf(frame) : ""}\x03`).join("");
  return [place, during, message].filter(Boolean).join(": ").slice(0, MOST_CHARACTERS) + calls;
}

module.exports = { describeFailure };
