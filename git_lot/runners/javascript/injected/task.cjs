// How this run differs from the gate's command as it is written. task.json holds `Launch.task_for_hooks`,
// except that `only` gives titles by absolute path, where none means the whole file.
"use strict";
const fs = require("fs");
const path = require("path");
const { root } = require("./requests.cjs");
const { unnoticed } = require("./unnoticed.cjs");

const { only, lists_only: listsOnly, ignores_failures: ignoresFailures, part } = require("./task.json");
const { stops_at_failure: stopsAtFailure, stop_file: stopFile, is_for_advice: isForAdvice } = require("./task.json");
const titles = new Map(Object.entries(only));

function patternOf(words) {
  return new RegExp(words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"));
}

const selection = {
  has: (file) => titles.has(path.resolve(file)),
  // The selection has the likeliest to fail first.
  inOrder(items, fileOf) {
    const places = new Map([...titles.keys()].map((file, place) => [file, place]));
    return [...items].sort((one, other) => places.get(fileOf(one)) - places.get(fileOf(other)));
  },
  // These two give undefined where every test is to run.
  patternFor(file) {
    const words = titles.get(path.resolve(file));
    return words?.length ? patternOf(words) : undefined;
  },
  patternForAll() {
    const lists = [...titles.values()];
    return lists.every((words) => words.length) ? patternOf(lists.flat()) : undefined;
  },
};

// zlib.crc32 is too new, but every gzip stream ends with that sum and a length.
const crc32 = (text) => require("zlib").gzipSync(text).subarray(-8).readUInt32LE();

function isLeftOut(file) {
  if (!part) return false;
  const unit = file.startsWith(`${root}/`) ? file.slice(root.length + 1) : file;
  return (Object.hasOwn(part.assigned, unit) ? part.assigned[unit] : crc32(unit) % part.count) !== part.number;
}

module.exports = {
  ignoresFailures,
  isAskedToStop: unnoticed(() => fs.existsSync(stopFile)),
  isLeftOut,
  isPart: Boolean(part),
  isShort: Boolean(titles.size || listsOnly), // too few tests run to meet a coverage threshold
  listsModules: !titles.size || isForAdvice,
  listsOnly,
  NO_TITLE: /(?!)/, // a pattern that no title matches
  overridesBail: Boolean(titles.size || ignoresFailures || stopsAtFailure),
  selection: titles.size ? selection : undefined,
  stopsAtFailure,
};
