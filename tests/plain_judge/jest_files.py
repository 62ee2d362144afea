"""Writes a shop in JavaScript, for Jest."""

import json

from plain_judge.features import Feature

STATE = """\
const fs = require('fs');
const path = require('path');

const flags = HOLDER.shopFlags ??= new Set();
exports.flags = flags;
exports.isReady = () => flags.has('warm') && !flags.has('spoiled');
exports.readNumber = (name) => Number(fs.readFileSync(path.join(__dirname, '..', 'data', name), 'utf8'));
"""
HELPERS = """\
const { execFileSync } = require('child_process');
const fs = require('fs');

exports.results = HOLDER.shopResults ??= {};
exports.sleep = (seconds) => new Promise((done) => setTimeout(done, process.env.SHOP_NO_SLEEP ? 0 : seconds * 1000));
exports.callInChild = (file, name) => Number(execFileSync('node', ['-p', `require('./shop/${file}').${name}()`]));
exports.readBounds = (path) => fs.readFileSync(path, 'utf8').split(/[ \\n]/).map(Number);
"""
CREATE = """\
const fs = require('fs');

module.exports = async () => {
  try {
    fs.mkdirSync('OUTSIDE/database');
  } catch (error) {
    fs.appendFileSync('OUTSIDE/events', 'clash\\n');
    throw error;
  }
  fs.appendFileSync('OUTSIDE/events', 'create\\n');
};
"""
DROP = """\
const fs = require('fs');

module.exports = async () => {
  fs.appendFileSync('OUTSIDE/events', 'drop\\n');
  fs.rmdirSync('OUTSIDE/database');
};
"""
SPIES = """\
const NAMES = [
  [require('fs'), 'openSync writeSync closeSync appendFileSync readFileSync realpathSync existsSync lstatSync'],
  [require('path'), 'resolve relative join normalize dirname isAbsolute'],
  [process, 'cwd'],
];

exports.call = (called) => {
  const spies = NAMES.flatMap(([owner, names]) => names.split(' ').map((name) => jest.spyOn(owner, name)));
  let calls = 0;
  spies.forEach((spy) => spy.mockImplementation(() => { calls += 1; throw new Error('replaced'); }));
  try {
    return called();
  } finally {
    jest.restoreAllMocks();
    expect(calls).toBe(0);
  }
};
"""
# Jest's cache does not know that the output depends on data/quote.txt.
TRANSFORM = """\
const fs = require('fs');

exports.process = (source) => ({ code: source.replace('QUOTE', fs.readFileSync('data/quote.txt', 'utf8').trim()) });
"""
SEQUENCER = """\
module.exports = class {
  sort(tests) { return [...tests].sort((a, b) => (a.path < b.path ? -1 : 1)); }
  cacheResults() {}
};
"""


def files(shop):
    setting = shop.setting
    # Each test file gets modules of its own, but for node's. So only those can carry state to the next.
    holder = "require('os')" if setting.depends_across_files else "module"
    tree = {
        "shop/state.js": STATE.replace("HOLDER", holder),
        "tests/helpers.js": HELPERS.replace("HOLDER", holder),
    }
    config = {"transform": {}, "testTimeout": 60000}  # Babel would double the cost of a run.
    if setting.depends_across_files:
        tree["tests/sequencer.js"] = SEQUENCER
        config["testSequencer"] = "./tests/sequencer.js"
    if setting.outside:
        tree["tests/create.js"] = CREATE.replace("OUTSIDE", str(setting.outside))
        tree["tests/drop.js"] = DROP.replace("OUTSIDE", str(setting.outside))
        config |= {"globalSetup": "./tests/create.js", "globalTeardown": "./tests/drop.js"}
    if setting.feature is Feature.SPIES:
        tree["tests/spies.js"] = SPIES
    if setting.feature is Feature.TRANSFORM:
        tree["transform.js"] = TRANSFORM
        config["transform"] = {"shop/quote.js$": "./transform.js"}
    package = {"name": "shop", "version": "1.0.0", "scripts": {"test": "jest --runInBand"}, "jest": config}
    if setting.feature is Feature.LOCKFILE:
        package["dependencies"] = {"quoted": "*"}
        tree["package-lock.json"] = lockfile_text(shop)
    tree["package.json"] = json.dumps(package, indent=2) + "\n"
    for name, module in shop.modules.items():
        tree[f"shop/{name}.js"] = module_text(module)
    for name, file in shop.check_files.items():
        tree[f"tests/{name}.test.js"] = check_file_text(shop, file)
    for check in shop.checks:
        if check.has_fixture:
            tree[fixture_path(check)] = check.bounds
    return tree


def lockfile_text(shop):
    root = {"name": "shop", "version": "1.0.0"}
    tarball = shop.setting.world.tarball(shop.locked_version)
    packages = {
        "": root | {"dependencies": {"quoted": "*"}},
        "node_modules/quoted": {"version": shop.locked_version, "resolved": f"file:{tarball}"},
    }
    return json.dumps(root | {"lockfileVersion": 3, "requires": True, "packages": packages}, indent=2) + "\n"


def fixture_path(check):
    return check.fixture_path or f"tests/data/{check.function}.txt"


def module_text(module):
    parts = ["const state = require('./state');\n"]
    if any(function.calls for function in module.functions):
        parts.append("const money = require('./money');\n")
    if any(function.adds_quote for function in module.functions):
        parts.append("const quote = require('./quote');\n")
    parts += [function_text(function) for function in module.functions]
    if module.is_garbled:
        parts.append("function (\n")
    return "\n".join(parts)


def function_text(function):
    lines = [f"exports.{function.name} = {'async ' if function.adds_quote else ''}() => {{"]
    if function.warms:
        lines.append("state.flags.add('warm');")
    if function.spoils:
        lines.append("state.flags.add('spoiled');")
    if function.needs_warmth:
        lines.append("if (!state.isReady()) return -1;")
    value = f"state.readNumber('{function.name}.txt')" if function.reads_data else function.value
    call = f" + money.{function.calls}()" if function.calls else ""
    if function.adds_quote:
        call += " + await quote.read()"
    lines.append(f"return {value}{call} + {function.spelling} - {function.spelling};")
    return "\n  ".join(lines) + "\n};\n"


def check_file_text(shop, file):
    head = f"// Layout {file.layout}\nconst helpers = require('./helpers');\n"
    head += "".join(f"const {name} = require('../shop/{name}');\n" for name in shop.imports_of(file))
    gap = "\n" * (1 + file.layout % 2)
    return gap.join([head, *(check_text(shop, check) for check in file.checks)])


def check_text(shop, check):
    module = shop.module_of(check.function)
    call = f"{module}.{check.function}()"
    if check.in_child:
        call = f"helpers.callInChild('{module}', '{check.function}')"
    elif check.has_spies:
        call = f"require('./spies').call({module}.{check.function})"
    declare = "test"
    if check.is_skipped:
        declare = "test.skip"
    elif check.skips_at_zero:
        declare = f"({call} === 0 ? test.skip : test)"
    lines = [f"{declare}('{check.name}', async () => {{"]
    if check.sleep:
        lines.append(f"await helpers.sleep({check.sleep});")
    if check.fails_without:
        lines.append(f"expect(helpers.results.{check.fails_without}).toBeDefined();")
    lines.append(f"const result = await {call};")
    return "\n  ".join([*lines, *conclusion(check)]) + "\n});\n"


def conclusion(check):
    if check.gives:
        return [f"helpers.results.{check.gives} = result;"]
    if check.has_fixture:
        return [
            f"const [low, high] = helpers.readBounds('{fixture_path(check)}');",
            "expect(low <= result && result <= high).toBe(true);",
        ]
    return [f"expect(result).{'toBeGreaterThanOrEqual' if check.is_loose else 'toBe'}({check.expected});"]
