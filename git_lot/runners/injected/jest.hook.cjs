"use strict";
const path = require("path");
const { addArguments, claim, isOnlyWatched, isProgram, refuseOutsideConfig, selection } = require("./preload.cjs");

const SETUP = ["setupFiles", "setupFilesAfterEnv", "globalSetup", "globalTeardown", "testEnvironment"];
const PLUGINS = [
  ...["dependencyExtractor", "filter", "moduleLoader", "prettierPath", "resolver", "runner", "runtime"],
  ...["snapshotResolver", "snapshotSerializers", "testResultsProcessor", "testRunner", "testSequencer"],
  ...["haste", "reporters", "transform"], // with options, which may name a compiler's own config
];
const runsNoTest = process.argv.some((word) => /^--(version|help|showConfig|listTests|clearCache)$/.test(word));

function forSelection(globalConfig) {
  const testNamePattern = globalConfig.testNamePattern || selection.patternForAll()?.source;
  const changes = { testNamePattern, passWithNoTests: true, bail: 0, collectCoverage: false };
  return Object.freeze({ ...globalConfig, ...changes });
}

function observe() {
  const { stringsIn } = require("./imports.cjs");
  const modules = require("./modules.cjs");
  const contexts = [];

  function mapped(specifier) {
    for (const [pattern, targets] of contexts.flatMap(({ config }) => config.moduleNameMapper)) {
      const found = new RegExp(pattern).exec(specifier);
      const [target] = [targets].flat();
      if (found) return [target.replace(/\$(\d+)/g, (_, group) => found[group] ?? ""), !/\$\d/.test(target)];
    }
    return undefined;
  }

  function resolveOther(importer, specifier) {
    const { resolver } = contexts.find(({ config }) => importer.startsWith(config.rootDir)) ?? contexts[0];
    return resolver.resolveModule(importer, specifier);
  }

  function noteConfig(config) {
    const named = (keys) =>
      stringsIn(keys.map((key) => config[key]))
        .map((word) => word.replace("<rootDir>", () => config.rootDir))
        .filter((word) => path.isAbsolute(word) || /\.\w+$/.test(word));
    modules.note("setup", named(SETUP), config.rootDir);
    modules.note("plugin", named(PLUGINS), config.rootDir);
  }

  modules.begin("jest", { mapped, resolveOther });
  modules.watchBabel();
  modules.followInto((word) => /\/jest-worker\/build\/(workers\/)?(process|thread)Child\.js$/.test(word), __filename);

  modules.onLoad(/\/jest-config\/build\/index\.js$/, (original) => {
    async function readConfigs(...args) {
      const stop = modules.watchConfig();
      const read = await original.readConfigs(...args).finally(stop);
      [read.globalConfig, ...read.configs].forEach(noteConfig);
      return selection ? { ...read, globalConfig: forSelection(read.globalConfig) } : read;
    }
    // Its exports are getters, which can't be replaced.
    return Object.create(original, { readConfigs: { value: readConfigs } });
  });

  modules.onLoad(/\/@jest\/core\/build\/(index|jest)\.js$/, ({ SearchSource: { prototype } }) => {
    const { getTestPaths } = prototype;
    prototype.getTestPaths = async function (...args) {
      const found = await getTestPaths.apply(this, args);
      contexts.push(this._context);
      // Another runner, such as a linter's, may be given the project's code.
      const kind = this._context.config.runner.includes("/jest-runner/") ? "tests" : "input";
      modules.note(
        kind,
        found.tests.map((test) => test.path),
      );
      modules.configured();
      return selection ? { ...found, tests: found.tests.filter((test) => selection.has(test.path)) } : found;
    };
  });
}

if (process.env.GIT_LOT_INSIDE) {
  const modules = require("./modules.cjs");
  if (modules.wasFollowed(__filename)) {
    modules.join();
    modules.watchBabel();
  }
} else if (!runsNoTest && isProgram(/\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.js$/)) {
  const { stem, write } = claim("jest");
  refuseOutsideConfig(write, /^(jest\.config\.\w+|package\.json)$/);
  if (!isOnlyWatched("jest")) addArguments(["--json", `--outputFile=${stem}.json`], /^--output(File|-file)$/);
  observe();
  write("end");
}
