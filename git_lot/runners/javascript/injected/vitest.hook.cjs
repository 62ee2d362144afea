// Adds our reporter to Vitest, makes it do the run's task, and lists what it loads.
"use strict";
const path = require("path");
const modules = require("./modules.cjs");
const { addArguments } = require("./process.cjs");
const Report = require("./report.cjs");
const task = require("./task.cjs");

const SETUP = ["setupFiles", "globalSetup"];
const PLUGINS = ["diff", "runner", "snapshotEnvironment", "snapshotSerializers"];
// Vite may refuse to load a file from outside the project, and leaves a data: URL to node.
const REPORTER = `data:text/javascript;base64,${btoa('export default globalThis[Symbol.for("git-lot.reporter")]')}`;
const WORKER = /\/(vitest\/dist\/workers|tinypool\/dist\/(esm\/)?entry)\/\w+\.js$/;
const OWN_REPORTER =
  /^(agent|basic|blob|default|dot|github-actions|hanging-process|html|json|junit|minimal|tap(-flat)?|tree|verbose)$/;
const VITE_SETTINGS = /\/(\.env(\.[^/]+)?|postcss\.config\.\w+|\.postcssrc[^/]*)$/;
const OUTCOMES = { pass: "passed", skip: "skipped", todo: "todo" };
const { selection } = task;
const namesReporter = process.argv.some((word) => /^--reporter(=|$)/.test(word));

// Before Vitest 3 it is called `server`.
const viteOf = (holder) => holder.vite ?? holder.server;

// Returns the name or object, and the options, of each reporter in a list that is neither Vitest's nor ours.
function customReporters(list) {
  const entries = (Array.isArray(list) ? list : [list]).map((entry) => [entry].flat());
  return entries.filter(([name]) => name && name !== REPORTER && !OWN_REPORTER.test(name));
}

// Ours is named on the command line, which puts aside the reporters of the config. Those may make checks.
async function restoreReporters(vitest, entries) {
  for (const [name, options] of entries) {
    let reporter = name;
    if (typeof name === "string") {
      const id = name.startsWith(".") ? path.resolve(vitest.config.root, name) : name;
      const loaded = await (vitest.import?.(id) ?? vitest.runner.executeId(id));
      reporter = new loaded.default(options ?? {});
    }
    vitest.reporters.push(reporter);
    await reporter.onInit?.(vitest);
  }
}

function forTask(report, vitest) {
  report.refuseCoverageOfPart(vitest.config.coverage?.enabled);
  if (task.isPart && vitest.config.shard) report.giveUp("a shard can't be split");
  if (selection) {
    const { sequence } = vitest.config;
    vitest.config.passWithNoTests = true;
    sequence.sequencer = class extends sequence.sequencer {
      async sort(files) {
        return selection.inOrder(files, (file) => file.moduleId ?? file[1]);
      }
    };
  }
  for (const { config } of [vitest, ...vitest.projects]) {
    if (task.overridesBail) config.bail = 0;
    if (selection) config.testNamePattern ??= selection.patternForAll();
    if (!task.listsOnly) continue;
    config.testNamePattern = task.NO_TITLE;
    // A global set-up may decide which tests there are.
    if (config.globalSetup?.length || config.typecheck?.enabled) {
      report.giveUp("with a global set-up or type checks, vitest can't list its tests");
    }
  }
}

// Vitest's `bail` and `cancelCurrentRun` also tell the workers, which then abandon a test in its middle.
function startNoFurtherFile(vitest) {
  vitest.isCancelling = true;
  // A worker's listener takes the reason. The pool's takes none, and drops the files that wait.
  for (const cancel of vitest._onCancelListeners ?? []) if (!cancel.length) cancel();
}

const runningFile = () => globalThis.__vitest_worker__?.filepath;
const testsIn = (each) => each.tasks?.flatMap(testsIn) ?? [each];
const hasRun = (each) => /^(pass|fail)$/.test(each.result?.state);

// Reports Vitest's tasks, which are files, suites and tests. Each test is reported once.
class Results {
  #seen = new Set();

  constructor(report) {
    this.report = report;
  }

  addTest(test) {
    if (this.#seen.has(test.id)) return;
    this.#seen.add(test.id);
    const titles = [];
    // Before Vitest 2, a file is the suite of its tests.
    for (let at = test; at && !at.filepath; at = at.suite) titles.unshift(at.name);
    const [file, name] = [test.file.filepath, titles.filter(Boolean).join(" > ")];
    const state = test.result?.state ?? test.mode;
    if (state === "pass" && test.fails) return this.report.test(file, name, "todo");
    if (state in OUTCOMES) return this.report.test(file, name, OUTCOMES[state]);
    if (state !== "fail") return this.report.incomplete(`'${file}::${name}' reached no outcome`);
    const [error] = test.result.errors ?? [];
    this.report.test(file, name, this.report.outcomeOf(`${error?.name}: ${error?.message}`), error, { titles });
  }

  #addErrors(suite, file) {
    const [error] = suite.result?.errors ?? [];
    if (error) this.report.error(error, { file, titles: [suite.name], during: "a file failed outside its tests" });
    for (const each of suite.tasks) if (each.tasks) this.#addErrors(each, file);
  }

  addFile(file) {
    const { filepath, result } = file;
    const tests = testsIn(file);
    for (const test of tests) this.addTest(test);
    this.#addErrors(file, filepath);
    if (result?.state === "fail" && !tests.some(hasRun)) this.report.unloaded(filepath);
    const { prepareDuration, environmentLoad, setupDuration, collectDuration } = file;
    const spans = [prepareDuration, environmentLoad, setupDuration, collectDuration, result?.duration];
    this.report.write("seconds", filepath, spans.reduce((sum, span) => sum + (span || 0), 0) / 1000);
  }
}

function observe(report) {
  const aliases = [];
  const results = new Results(report);
  let vitest;
  let hasFollowed = false;
  let statusBeforeEnd;
  let waitingFiles = 0; // not known before Vitest 3
  const counts = []; // of the files that each project is to run
  const hasNoFile = () => counts.length >= vitest.projects.length && !counts.some(Boolean);

  function mapped(specifier) {
    const { find, replacement } =
      aliases.find(({ find }) => find.test?.(specifier) ?? `${specifier}/`.startsWith(`${find}/`)) ?? {};
    const target = find && specifier.replace(find, replacement);
    return target && [target, target === replacement];
  }

  function noteConfig(holder) {
    const { config } = holder;
    const { configFile, configFileDependencies, resolve } = viteOf(holder).config;
    const { environment, pool, coverage, workspace } = config;
    const paths = [environment, pool, coverage?.customProviderModule].filter((word) => /^[./]/.test(word));
    modules.note("config", [configFile, workspace, holder._workspaceConfigPath], config.root);
    modules.note("plugin", [configFileDependencies, paths, ...PLUGINS.map((key) => config[key])].flat(), config.root);
    for (const key of SETUP) modules.note("setup", config[key], config.root);
    aliases.push(...resolve.alias);
  }

  async function noteTests(project, files) {
    const { include, exclude, includeSource, dir, root } = project.config;
    const proper = new Set(includeSource?.length ? await project.globFiles(include, exclude, dir || root) : files);
    for (const file of files) modules.note(proper.has(file) ? "tests" : "code_with_tests", file);
  }

  function watchTestFiles(project) {
    const { globTestFiles } = project;
    const chosen = (files) => files.filter((file) => (selection ? selection.has(file) : report.takes(file)));
    project.globTestFiles = async function (...args) {
      const found = await globTestFiles.apply(this, args);
      // Before Vitest 2.1 it is one list.
      const { testFiles = found, typecheckTestFiles = [] } = found;
      await noteTests(project, testFiles);
      modules.noteChosen("tests", typecheckTestFiles);
      const [tests, typeTests] = [chosen(testFiles), chosen(typecheckTestFiles)];
      counts.push(tests.length + typeTests.length);
      // Not in any other part, since it would also excuse a file with no test.
      if (task.isPart && hasNoFile()) vitest.config.passWithNoTests = true;
      return Array.isArray(found) ? tests : { ...found, testFiles: tests, typecheckTestFiles: typeTests };
    };
  }

  // Vite knows where its plugins, such as one for a tsconfig's `paths`, led each import.
  function noteImports() {
    for (const vite of vitest.projects.map(viteOf)) {
      for (const { moduleGraph } of Object.values(vite.environments ?? [vite])) {
        for (const { file, importedModules, importers } of moduleGraph.idToModuleMap.values()) {
          if (!importers.size) modules.note("stray", file);
          for (const imported of importedModules) {
            modules.write("import", file, imported.file);
            modules.write("touch", file, imported.file);
          }
        }
      }
    }
  }

  function finish(files, errors, reason) {
    noteImports();
    for (const file of files) results.addFile(file);
    // The other pools run tests in a browser or a context of their own.
    const isPlain = ({ config }) => /^(forks|threads)$/.test(config.pool) && !config.browser?.enabled;
    const isWatched = hasFollowed && vitest.projects.every(isPlain);
    if (isWatched) for (const file of files) modules.note("watched", file.filepath);
    for (const error of vitest.config.dangerouslyIgnoreUnhandledErrors ? [] : errors) {
      report.error(error, { file: error?.VITEST_TEST_PATH, during: "an error outside any test" });
    }
    if (reason === "interrupted") report.incomplete("the run was interrupted");
    // Coverage thresholds and teardown come later, and set the status again.
    if (report.failedTests && report.excusesFailures) process.exitCode = statusBeforeEnd;
    report.write("end");
  }

  modules.begin("vitest", { mapped, seesLoads: true });
  modules.watchBabel();
  modules.watchTouches();
  // Vite runs a config from a copy whose name has a time stamp.
  const isConfigCode = ({ file }) => /\.timestamp-\d+/.test(file);
  modules.watchConfig((file, frames) => VITE_SETTINGS.test(file) || (!vitest && frames.some(isConfigCode)));
  const isWorker = (word) => WORKER.test(word) && (hasFollowed = true);
  if (task.listsModules && !task.listsOnly) modules.followInto(isWorker, __filename);
  globalThis[Symbol.for("git-lot.reporter")] = class {
    async onInit(instance) {
      vitest = instance;
      [vitest, ...vitest.projects].forEach(noteConfig);
      vitest.projects.forEach(watchTestFiles);
      forTask(report, vitest);
      // Before Vitest 3, reporters are not told of the end of a run of no files.
      process.on("exit", () => hasNoFile() && report.write("end"));
      const putAside = namesReporter ? [] : customReporters(viteOf(vitest).config.test?.reporters);
      const names = [...putAside, ...customReporters(vitest.config.reporters)].map(([name]) => name);
      modules.note("plugin", names, vitest.config.root);
      report.refuseChecksOfPart(names.map((name) => (typeof name === "string" ? name : "a reporter")));
      // Ours goes first, since it may take back the status that failed tests have set.
      vitest.reporters = [this, ...vitest.reporters.filter((each) => each !== this)];
      await restoreReporters(vitest, putAside);
    }
    onTestRunStart(files) {
      waitingFiles = files.length;
    }
    onTestModuleQueued() {
      waitingFiles--;
    }
    onTestCaseResult(test) {
      results.addTest(test.task);
      if (waitingFiles > 0 && !vitest.isCancelling && report.shouldStop) startNoFurtherFile(vitest);
    }
    onTaskUpdate(updates) {
      statusBeforeEnd = process.exitCode;
      // Before Vitest 3, a failure is known to be final only when its file has ended.
      const files = updates.map(([id]) => vitest.state.idMap.get(id)).filter((each) => each?.filepath && hasRun(each));
      for (const test of files.flatMap(testsIn).filter(hasRun)) results.addTest(test);
    }
    onTestRunEnd(testModules, errors, reason) {
      this.onFinished = undefined;
      const files = testModules.map((each) => each.task);
      finish(files, errors, reason);
    }
    // Before Vitest 3.
    onFinished(files = [], errors = []) {
      finish(files, errors);
    }
  };
}

// Vitest refuses `--coverage` beside `--coverage.NAME`.
function setCoverageOption(name, value) {
  const words = process.argv.map((word) =>
    word.replace(/^--no-coverage$/, "--coverage=false").replace(/^--coverage(?==|$)/, "--coverage.enabled"),
  );
  process.argv = words.filter((word) => word.split("=")[0] !== `--coverage.${name}`);
  addArguments(`--coverage.${name}=${value}`);
}

exports.start = () => {
  if (/^(--version|--help|list|bench|init)$/.test(process.argv[2])) return;
  // If the gate's results are read from a report that the config asks for, our option must not put that aside.
  if (!namesReporter && /\bvitest\b/.test(process.env.GIT_LOT_OBSERVED_ONLY)) return;
  const report = Report.claim("vitest");
  report.refuseOutsideConfig(/^vite(st)?\.config\.[cm]?[jt]s$/);
  if (!namesReporter) addArguments("--reporter=default");
  addArguments(`--reporter=${REPORTER}`);
  if (task.isShort) setCoverageOption("enabled", false);
  else if (task.ignoresFailures) setCoverageOption("reportOnFailure", true);
  observe(report);
};

if (modules.joinIfFollowed(__filename)) modules.watchTouches(runningFile);
