// Notes what each node process runs. It leaves the environment of tests, and of whatever may use the
// permission model, under which no preload can be read.
"use strict";
try {
  const fs = require("fs");
  const { env, execArgv } = process;
  const [, script = "", ...args] = process.argv;
  const source = fs.statSync(script, { throwIfNoEntry: false })?.isFile() ? fs.readFileSync(script, "utf8") : "";
  const isNodeTest =
    env.NODE_TEST_CONTEXT || execArgv.includes("--test") || /(from |require\()["']node:test["']/.test(source);
  const words = isNodeTest ? ["node", "--test", script, ...args] : [script, ...args];
  if (!env.GIT_LOT_INSIDE) {
    fs.appendFileSync(`${__dirname}/${process.pid}.started`, `${process.cwd()}\n${words.join("\0")}\0\x1e`);
  }
  const isRunner = isNodeTest || /\/(jest|vitest|_?mocha|tape?|ava|react-scripts|craco)(\.m?js)?$/.test(script);
  if (isRunner || env.GIT_LOT_INSIDE || /--(experimental-)?permission/.test(source)) {
    env.NODE_OPTIONS = env.NODE_OPTIONS.replace(`--require "${__filename}"`, "").trim();
    if (!env.NODE_OPTIONS) delete env.NODE_OPTIONS;
    env.PATH = env.PATH.split(":").filter((entry) => !entry.startsWith(__dirname)).join(":");
  } else env.PATH = `${__dirname}/shims/node:${env.PATH}`; // for a script that sets its own NODE_OPTIONS
  delete require.cache[__filename];
} catch {}
