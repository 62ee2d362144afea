// Adds our reporter to Jest, makes it do the run's task, and lists what it loads.
"use strict";
const path = require("path");
const { stringsIn } = require("./imports.cjs");
const modules = require("./modules.cjs");
const Report = require("./report.cjs");
const task = require("./task.cjs");

const SETUP = ["setupFiles", "setupFilesAfterEnv", "globalSetup", "globalTeardown", "testEnvironment"];
const PLUGINS = [
  ...["dependencyExtractor", "filter", "moduleLoader", "prettierPath", "resolver", "runner", "runtime"],
  ...["snapshotResolver", "snapshotSerializers", "testResultsProcessor", "testRunner", "testSequencer"],
  ...["haste", "reporters", "transform"], // with options, which may name a compiler's own config
];
const OUTCOMES = { passed: "passed", todo: "todo", skipped: "skipped", pending: "skipped", disabled: "skipped" };
const { selection } = task;
// Jest's own reporters, and one that is known only to write a file.
const HARMLESS_REPORTER = /^(default|agent|summary|github-actions)$|\/node_modules\/jest-junit\//;

function forTask(report, { globalConfig, configs }) {
  const changes = {};
  report.refuseCoverageOfPart(globalConfig.collectCoverage);
  const plugins = [globalConfig.testResultsProcessor, ...(globalConfig.reporters ?? []).map(([name]) => name)];
  report.refuseChecksOfPart(plugins.filter((name) => name && !HARMLESS_REPORTER.test(name)));
  if (task.overridesBail) changes.bail = 0;
  if (task.isShort) changes.collectCoverage = false;
  if (selection) {
    changes.testNamePattern = globalConfig.testNamePattern || selection.patternForAll()?.source;
    changes.passWithNoTests = true;
  }
  if (task.listsOnly) {
    // A global set-up may decide which tests there are.
    const hasGlobalHook = [globalConfig, ...configs].some((each) => each.globalSetup || each.globalTeardown);
    const isPlain = configs.every(
      (each) => /\/jest-runner\//.test(each.runner) && /\/jest-circus\//.test(each.testRunner),
    );
    if (hasGlobalHook || !isPlain) report.giveUp("with a global set-up or another runner, jest can't list its tests");
    Object.assign(changes, { testNamePattern: task.NO_TITLE.source, updateSnapshot: "none" });
  }
  return Object.freeze({ ...globalConfig, ...changes });
}

const nameOf = (test) => [...test.ancestorTitles, test.title].filter(Boolean).join(" > ");

class Reporter {
  #early = []; // the failures that were reported before their file ended
  #startedFiles = 0;

  constructor(report, watcher) {
    this.report = report;
    this.watcher = watcher;
  }

  #failed(file, test) {
    const [message = ""] = test.failureMessages;
    const hasMatcher = test.failureDetails?.some((detail) => detail?.matcherResult);
    const titles = [...test.ancestorTitles, test.title];
    this.report.test(file, nameOf(test), hasMatcher ? "failed" : this.report.outcomeOf(message), message, { titles });
  }

  onTestStart() {
    this.#startedFiles++;
  }

  onTestCaseResult({ path: file }, test) {
    if (test.status !== "failed" || !test.isFinal) return;
    this.#failed(file, test);
    this.#early.push(`${file}::${nameOf(test)}`);
  }

  onTestResult({ path: file }, { testResults, testExecError, failureMessage, perfStats }, { numTotalTestSuites }) {
    const { report } = this;
    for (const test of testResults) {
      if (test.status === "failed") {
        const at = this.#early.indexOf(`${file}::${nameOf(test)}`);
        if (at < 0) this.#failed(file, test);
        else this.#early.splice(at, 1);
      } else if (test.status in OUTCOMES) {
        report.test(file, nameOf(test), test.failing ? "todo" : OUTCOMES[test.status]);
      } else {
        report.incomplete(`'${file}::${nameOf(test)}' reached no outcome`);
      }
    }
    if (testExecError) {
      const error = testExecError.message || testExecError.stack ? testExecError : failureMessage;
      report.error(error, { file, during: "a file failed outside its tests" });
      if (!testResults.some(({ status }) => status === "passed" || status === "failed")) report.unloaded(file);
    }
    report.write("seconds", file, (perfStats?.end - perfStats?.start || 0) / 1000);
    // Jest then starts no further file. Its `bail`, or an event from the watcher, would kill those that run.
    if (this.#startedFiles < numTotalTestSuites && report.shouldStop) this.watcher.isInterrupted = () => true;
  }

  onRunComplete(_, { testResults, numTotalTestSuites, wasInterrupted }) {
    if (wasInterrupted || testResults.length < numTotalTestSuites) {
      this.report.incomplete(`jest finished ${testResults.length} of ${numTotalTestSuites} test files`);
    }
    this.report.write("end");
  }
}

async function watchScheduler(core, report) {
  // From Jest 27 the class itself is not exported.
  const prototype =
    core.TestScheduler?.prototype ?? Object.getPrototypeOf(await core.createTestScheduler({ reporters: [] }, {}));
  const { scheduleTests } = prototype;
  prototype.scheduleTests = async function (tests, watcher) {
    prototype.scheduleTests = scheduleTests; // a test may run Jest itself
    this.addReporter(new Reporter(report, watcher));
    const chosen = selection?.inOrder(tests, (test) => test.path) ?? tests.filter((test) => report.takes(test.path));
    const results = await scheduleTests.call(this, chosen, watcher);
    const { unchecked, filesRemoved, didUpdate } = results.snapshot;
    const hasObsoleteSnapshot = !didUpdate && (unchecked || filesRemoved);
    // A missed coverage threshold is a reporter's error.
    if (report.excusesFailures && !hasObsoleteSnapshot && !this._dispatcher.hasErrors()) results.success = true;
    return results;
  };
}

// Jest sends a test's result after each attempt, and only the test's own process knows if another may follow.
function markingFinalResults(environment, send) {
  let mayRetry = true;
  const { handleTestEvent } = environment;
  environment.handleTestEvent = function (event, state) {
    if (event.name === "test_done") {
      mayRetry = environment.global[Symbol.for("RETRY_TIMES")] >= event.test.invocations;
      for (let block = event.test.parent; block; block = block.parent) {
        mayRetry ||= state.describeRetryOptions?.has(block);
      }
    }
    return handleTestEvent?.call(this, event, state);
  };
  return (name, args) => send(name, name === "test-case-result" ? [args[0], { ...args[1], isFinal: !mayRetry }] : args);
}

// In each process that may run test files.
function watchTestFiles() {
  modules.watchBabel();
  modules.watchTouches();
  modules.onLoad(/\/jest-circus\/(build\/)?runner\.js$/, (exported) => {
    const runFile = exported.default ?? exported;
    return (globalConfig, config, environment, runtime, file, send) => {
      const stopWatching = modules.watchAlone(file);
      const sendMarked = send && markingFinalResults(environment, send);
      return runFile(globalConfig, config, environment, runtime, file, sendMarked).finally(stopWatching);
    };
  });
}

exports.start = () => {
  if (process.argv.some((word) => /^--(version|help|showConfig|listTests|clearCache)$/.test(word))) return;
  const report = Report.claim("jest");
  report.refuseOutsideConfig(/^(jest\.config\.\w+|package\.json)$/);
  const contexts = [];
  let watching;
  let isReadingConfig = false;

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

  modules.begin("jest", { mapped, resolveOther, seesLoads: true });
  watchTestFiles();
  modules.watchConfig(() => isReadingConfig);
  modules.followInto((word) => /\/jest-worker\/build\/(workers\/)?(process|thread)Child\.js$/.test(word), __filename);

  modules.onLoad(/\/jest-config\/build\/index\.js$/, (original) => {
    async function readConfigs(...args) {
      isReadingConfig = true;
      const read = await original.readConfigs(...args).finally(() => (isReadingConfig = false));
      [read.globalConfig, ...read.configs].forEach(noteConfig);
      return { ...read, globalConfig: forTask(report, read) };
    }
    // Its exports are getters, which can't be replaced.
    return Object.create(original, { readConfigs: { value: readConfigs } });
  });

  modules.onLoad(/\/@jest\/core\/build\/(index|jest)\.js$/, (core) => {
    const { prototype } = core.SearchSource;
    const { getTestPaths } = prototype;
    prototype.getTestPaths = async function (...args) {
      await (watching ??= watchScheduler(core, report));
      const found = await getTestPaths.apply(this, args);
      contexts.push(this._context);
      // Another runner, such as a linter's, may be given the project's code.
      const kind = this._context.config.runner.includes("/jest-runner/") ? "tests" : "input";
      modules.noteChosen(kind, found.tests.map((test) => test.path));
      return selection ? { ...found, tests: found.tests.filter((test) => selection.has(test.path)) } : found;
    };
  });
};

if (modules.joinIfFollowed(__filename)) watchTestFiles();
