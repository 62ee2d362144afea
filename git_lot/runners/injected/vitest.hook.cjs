"use strict";
const fs = require("fs");
const { addArguments, claim, isOnlyWatched, isProgram, refuseOutsideConfig, selection } = require("./preload.cjs");

const SETUP = ["setupFiles", "globalSetup"];
const PLUGINS = ["diff", "runner", "snapshotEnvironment", "snapshotSerializers"];
// Vite may refuse to load a file from outside the project, and leaves a data: URL to node.
const REPORTER = `data:text/javascript;base64,${btoa('export default globalThis[Symbol.for("git-lot.reporter")]')}`;
const runsNoTest = /^(--version|--help|list|bench|init)$/.test(process.argv[2]);

// Before Vitest 3 it is called `server`.
const viteOf = (holder) => holder.vite ?? holder.server;

function forSelection(vitest) {
  vitest.config.passWithNoTests = true;
  for (const { config } of [vitest, ...vitest.projects]) {
    config.bail = 0;
    config.testNamePattern ??= selection.patternForAll();
  }
}

function observe(reportFile) {
  const modules = require("./modules.cjs");
  const aliases = [];
  let projects = [];
  const counts = []; // of the files that each project is to run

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
    modules.note(
      "setup",
      SETUP.flatMap((key) => config[key]),
      config.root,
    );
    aliases.push(...resolve.alias);
  }

  async function noteTests(project, files) {
    const { include, exclude, includeSource, dir, root } = project.config;
    const proper = new Set(includeSource?.length ? await project.globFiles(include, exclude, dir || root) : files);
    for (const file of files) modules.note(proper.has(file) ? "tests" : "code_with_tests", file);
  }

  function watchTestFiles(project) {
    const { globTestFiles } = project;
    const chosen = (files) => files.filter((file) => !selection || selection.has(file));
    project.globTestFiles = async function (...args) {
      const found = await globTestFiles.apply(this, args);
      // Before Vitest 2.1 it is one list.
      const { testFiles = found, typecheckTestFiles = [] } = found;
      await noteTests(project, testFiles);
      modules.note("tests", typecheckTestFiles);
      modules.configured();
      counts.push(chosen([...testFiles, ...typecheckTestFiles]).length);
      if (Array.isArray(found)) return chosen(found);
      return { ...found, testFiles: chosen(testFiles), typecheckTestFiles: chosen(typecheckTestFiles) };
    };
  }

  // Vite knows where its plugins, such as one for a tsconfig's `paths`, led each import.
  function noteImports() {
    for (const vite of projects.map(viteOf)) {
      for (const { moduleGraph } of Object.values(vite.environments ?? [vite])) {
        for (const { file, importedModules } of moduleGraph.idToModuleMap.values()) {
          for (const imported of importedModules) modules.noteImport(file, imported.file);
        }
      }
    }
  }

  modules.begin("vitest", { mapped });
  modules.watchBabel();
  globalThis[Symbol.for("git-lot.reporter")] = class {
    onTestRunEnd = noteImports;
    onFinished = noteImports; // before Vitest 3
    onInit(vitest) {
      ({ projects } = vitest);
      [vitest, ...projects].forEach(noteConfig);
      projects.forEach(watchTestFiles);
      if (!selection) return;
      forSelection(vitest);
      // Before Vitest 3, a run of no files writes no report.
      process.on("exit", () => {
        const hadNone = counts.length >= projects.length && !counts.some(Boolean);
        if (hadNone) fs.writeFileSync(reportFile, '{"numTotalTests": 0, "testResults": []}');
      });
    }
  };
}

// A reporter on the command line would take the place of those in the config.
const namesReporter = process.argv.some((word) => /^--reporter(=|$)/.test(word));
if (!runsNoTest && (namesReporter || !isOnlyWatched("vitest")) && isProgram(/\/vitest\/vitest\.mjs$/)) {
  const { stem, write } = claim("vitest");
  refuseOutsideConfig(write, /^vite(st)?\.config\.[cm]?[jt]s$/);
  const reporters = ["default", "json", REPORTER].map((name) => `--reporter=${name}`);
  if (isOnlyWatched("vitest")) addArguments([`--reporter=${REPORTER}`], /^$/);
  else addArguments([...reporters, `--outputFile.json=${stem}.json`], /^--(reporter|outputFile(\.json)?)$/);
  if (selection) {
    process.argv = process.argv.filter((word) => !/^--coverage(\.enabled)?(=\w+)?$/.test(word));
    addArguments(["--coverage.enabled=false"], /^$/);
  }
  observe(`${stem}.json`);
  write("end");
}
