"""Writes a shop in JavaScript, for Jest."""

import json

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
exports.readBounds = (path) => fs.readFileSync(path, 'utf8').split(' ').map(Number);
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
    package = {"name": "shop", "version": "1.0.0", "scripts": {"test": "jest --runInBand"}, "jest": config}
    tree["package.json"] = json.dumps(package, indent=2) + "\n"
    for name, module in shop.modules.items():
        tree[f"shop/{name}.js"] = module_text(module)
    for name, file in shop.check_files.items():
        tree[f"tests/{name}.test.js"] = check_file_text(shop, file)
    for check in shop.checks:
        if check.has_fixture:
            tree[fixture_path(check)] = check.bounds
    return tree


def fixture_path(check):
    return f"tests/data/{check.function}.txt"


def module_text(module):
    parts = ["const state = require('./state');\n"]
    if any(function.calls for function in module.functions):
        parts.append("const money = require('./money');\n")
    parts += [function_text(function) for function in module.functions]
    if module.is_garbled:
        parts.append("function (\n")
    return "\n".join(parts)


def function_text(function):
    lines = [f"exports.{function.name} = () => {{"]
    if function.warms:
        lines.append("state.flags.add('warm');")
    if function.spoils:
        lines.append("state.flags.add('spoiled');")
    if function.needs_warmth:
        lines.append("if (!state.isReady()) return -1;")
    value = f"state.readNumber('{function.name}.txt')" if function.reads_data else function.value
    call = f" + money.{function.calls}()" if function.calls else ""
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
    lines.append(f"const result = {call};")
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
