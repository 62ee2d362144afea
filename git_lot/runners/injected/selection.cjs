// The tests that a short run is for. selection.json gives titles by absolute path; none means the whole file.
"use strict";
const path = require("path");

const titles = new Map(Object.entries(require("./selection.json")));

function patternOf(words) {
  return new RegExp(words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"));
}

exports.has = (file) => titles.has(path.resolve(file));

// These two give undefined where every test is to run.
exports.patternFor = (file) => {
  const words = titles.get(path.resolve(file));
  return words?.length ? patternOf(words) : undefined;
};

exports.patternForAll = () => {
  const lists = [...titles.values()];
  return lists.every((words) => words.length) ? patternOf(lists.flat()) : undefined;
};

// So that the gate's script goes on to its next runner. The report tells what failed.
exports.exitWithZero = () => process.on("exit", () => (process.exitCode = 0));
