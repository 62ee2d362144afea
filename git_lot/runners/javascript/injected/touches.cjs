// Notes what tests depend on beyond their imports: the tree's files that they read or load, and whether they
// may reach any file, as they do by starting a process, listing a folder or calling a server.
"use strict";
const modules = require("./modules.cjs");
const { isInTree, listeners, root } = require("./requests.hook.cjs");
const { unnoticed } = require("./unnoticed.cjs");

// These start a compiler's process for the files that a test imports.
const COMPILER = /\/node_modules\/(tsx|esbuild-register|esbuild-jest)\//;
const ANYTHING = "";
let touched; // while one test file has the modules to itself

// `currentTest` gives the test file that is running, where several share their modules.
function watchTouches(currentTest = () => undefined) {
  function touch(file, frames) {
    if (touched) return touched.add(file);
    // A helper may keep what it has read for the tests of other files.
    for (const owner of [currentTest(), ...frames.map((frame) => frame.file)].filter(isInTree)) {
      if (file === ANYTHING) modules.write("open", owner);
      else modules.write("touch", owner, file);
    }
  }
  listeners.read.push(touch);
  listeners.listed.push((_, frames) => touch(ANYTHING, frames));
  listeners.left.push((frames) => frames.some(({ file }) => COMPILER.test(file)) || touch(ANYTHING, frames));
}

// Puts all that is touched down to this test file, until the returned function is called.
function watchAlone(test) {
  const files = (touched = new Set());
  return unnoticed(() => {
    touched = undefined;
    if (files.delete(ANYTHING)) modules.write("open", test);
    const paths = [...files].map((file) => file.slice(root.length + 1));
    modules.write("loaded", test, paths);
    modules.write("watched", test);
  });
}

module.exports = { watchAlone, watchTouches };
