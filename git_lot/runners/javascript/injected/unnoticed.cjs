// Lets our code run inside a test's process without calling anything that the test has replaced.
// Keeping a function from the start is not enough, since node's own functions call each other.
"use strict";
const fs = require("fs");

const { apply, construct, defineProperty, deleteProperty, getOwnPropertyDescriptor, ownKeys } = Reflect;

// Returns undefined if the action throws, as for a file that is absent or unreadable.
function attempt(action, ...args) {
  try {
    return action(...args);
  } catch {
    return undefined;
  }
}

// Parts of node's native code, which the permission model withholds.
const { noDeprecation } = process;
Reflect.set(process, "noDeprecation", true);
const [nativeFiles, nativeSpawn] = ["fs", "spawn_sync"].map((name) => attempt(process.binding, name) ?? {});
if (!noDeprecation) delete process.noDeprecation;

const types = [Array, Buffer, Error, Function, Map, Object, RegExp, Set, String, URL];
const modules = [fs, nativeFiles, require("path"), require("url"), process, JSON, Math];
const originals = [...modules, ...types, ...types.map((type) => type.prototype)]
  .flatMap((holder) => ownKeys(holder).map((name) => [holder, name]))
  .concat([...types.map(({ name }) => name), "JSON", "Number", "Boolean"].map((name) => [globalThis, name]))
  .map(([holder, name]) => ({ holder, name, state: getOwnPropertyDescriptor(holder, name) }))
  .filter(({ state }) => typeof state.value === "function" || state.value === JSON);
let isInOurCode = false;

// Puts these properties in place, and returns what they were. It calls no method, since any may be replaced.
function exchange(properties) {
  const earlier = [];
  for (let at = 0; at < properties.length; at++) {
    const { holder, name, state } = properties[at];
    const present = getOwnPropertyDescriptor(holder, name);
    if (present?.value === state?.value) continue;
    earlier[earlier.length] = { holder, name, state: present };
    if (state) defineProperty(holder, name, state);
    else deleteProperty(holder, name);
  }
  return earlier;
}

// Returns a function that runs `action` with node's functions as they were at the start.
function unnoticed(action) {
  return function (...args) {
    if (isInOurCode) return apply(action, this, args);
    const replacements = exchange(originals);
    isInOurCode = true;
    try {
      return apply(action, this, args);
    } finally {
      isInOurCode = false;
      exchange(replacements);
    }
  };
}

// Has `around(proceed, args, self)` answer for a function or class, which keeps its name and other properties.
// `proceed` calls the original with `args`, which `around` may change. Our own calls go straight to the original.
function wrap(holder, name, around) {
  if (!holder[name]) return;
  const answer = (proceed, args, self) => (isInOurCode ? proceed() : around(proceed, args, self));
  holder[name] = new Proxy(holder[name], {
    apply: (original, self, args) => answer(() => apply(original, self, args), args, self),
    construct: (original, args, target) => answer(() => construct(original, args, target), args),
  });
}

module.exports = { apply, attempt, nativeSpawn, unnoticed, wrap };
