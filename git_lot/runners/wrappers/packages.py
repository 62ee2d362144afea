"""npm, pnpm and yarn, and the task runners over them: the scripts of package.json."""

import re
import shlex
from fnmatch import fnmatchcase

from git_lot.rules.patterns import literal
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import (
    directories_matching,
    is_directory,
    is_file,
    join,
    nearest,
    setting,
    table,
    text,
    upwards,
    words,
)
from git_lot.runners.protecting import above, manifest_keys
from git_lot.runners.runner import Call
from git_lot.runners.wrappers.expansion import Command, Expansion
from git_lot.runners.wrappers.launchers import after_options
from git_lot.runners.wrappers.shell import commands_in

MANAGERS = ("npm", "pnpm", "yarn")
TASK_RUNNERS = ("turbo", "lerna", "nx")
SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml", "node_modules/.bin/")
DIRECTORY_OPTIONS = ("--prefix", "-C", "--dir", "--cwd")
MEMBER_OPTIONS = ("--workspace", "--filter", "-F", "--scope")
EVERY_MEMBER = ("--workspaces", "-ws", "--ws", "-r", "--recursive")
VERBS = {"t": "test", "tst": "test", "cit": "test", "it": "test"}
RUN = ("run", "run-script")
OWN_COMMANDS = ("install", "i", "ci", "add", "audit", "pack", "publish", "why", "dedupe")


def members(tree: Tree, root: str) -> list[str]:
    """The directories of a workspace's packages."""
    declared = setting(tree, join(root, "package.json"), "workspaces")
    globs = words(declared.get("packages") if isinstance(declared, dict) else declared)
    if listed := re.search(r"(?ms)^packages:(.*?)(?=^\w|\Z)", text(tree, join(root, "pnpm-workspace.yaml"))):
        globs = re.findall(r"""(?:^|[\s\[,])["']?([!\w.*@][^\s"',\]]*)""", re.sub("#.*", "", listed[1]))
    excluded = [join(root, glob[1:]).removesuffix("/**") for glob in globs if glob.startswith("!")]
    found = [
        at for glob in globs if not glob.startswith("!") for at in directories_matching(tree, root, glob)
    ]
    return [
        at
        for at in dict.fromkeys(found)
        if at != root
        and is_file(tree, join(at, "package.json"))
        and not any(fnmatchcase(place, glob) for glob in excluded for place in upwards(at))
    ]


def scripts_of(tree: Tree, package: str) -> dict[str, str]:
    scripts = table(tree, join(package, "package.json"), "scripts")
    return {name: script for name, script in scripts.items() if isinstance(script, str)}


def manager_of(tree: Tree, package: str) -> str:
    for at in upwards(package):
        declared = str(setting(tree, join(at, "package.json"), "packageManager")).partition("@")[0]
        names = tree.listing(at)
        if declared in MANAGERS:
            return declared
        if "pnpm-lock.yaml" in names or "pnpm-workspace.yaml" in names:
            return "pnpm"
        if "yarn.lock" in names or "package-lock.json" in names:
            return "npm" if "package-lock.json" in names else "yarn"
    return "npm"


def _selected(tree: Tree, package: str, selectors: list[str]) -> list[str]:
    """The members that the selectors name; all of them if that can't be told."""
    everyone = next(filter(None, (members(tree, at) for at in upwards(package))), [])
    chosen = [
        at
        for at in everyone
        for selector in selectors
        if fnmatchcase(at, join(package, selector))
        or fnmatchcase(str(setting(tree, join(at, "package.json"), "name")), selector)
    ]
    return chosen or everyone


def _run_scripts(tree: Tree, packages: list[str], names: list[str], extra: tuple[str, ...] = ()) -> Expansion:
    commands, texts = [], []
    keys = [f"{hook}{name}" for name in names for hook in ("pre", "", "post")]
    for package in packages:
        scripts = scripts_of(tree, package)
        for key in [key for key in keys if key in scripts]:
            texts.append(f"{scripts[key]} {shlex.join(extra) if key in names else ''}")
            commands += commands_in(tree, texts[-1], package)
    manifests = tuple(literal(join(package, "package.json")) for package in packages)
    return Expansion(
        commands,
        "\n".join(texts),
        tuple(pattern for package in packages for pattern in above(package, SETTINGS)),
        (manifest_keys("package.json", manifests, *(("scripts", key) for key in keys)),),
    )


def _expand_manager(tree: Tree, call: Call, package: str) -> Expansion:
    selecting = MEMBER_OPTIONS + ("-w",) * (call.program == "npm")
    with_values = (
        *DIRECTORY_OPTIONS,
        *selecting,
        "--loglevel",
        "--workspace-concurrency",
        "--from",
        "--include",
    )
    own = call._replace(args=call.args[: call.args.index("--")] if "--" in call.args else call.args)
    rest = after_options(call.args, with_values)
    if call.program != "npm":  # the others hand on whatever follows the script's name
        named = after_options(rest[1:], with_values) if rest[:1] and rest[0] in RUN else rest
        own = call._replace(args=call.args[: len(call.args) - len(named)])
    for path in own.values(*DIRECTORY_OPTIONS):
        package = join(call.cwd, path) if is_directory(tree, join(call.cwd, path)) else package
    selectors, is_spread = own.values(*selecting), own.has(*EVERY_MEMBER, *selecting)
    if rest[:1] == ("workspace",):
        selectors, is_spread, rest = list(rest[1:2]), True, rest[2:]
    elif rest[:1] in (("workspaces",), ("recursive",)):
        is_spread, rest = (
            True,
            after_options(rest[2:] if rest[1:2] == ("foreach",) else rest[1:], with_values),
        )
    packages = _selected(tree, package, selectors) if is_spread else [package]
    verb = rest[0] if rest else ""
    if verb in (*RUN, "exec", "x", "dlx"):
        rest = after_options(rest[1:], with_values)
    if not rest or verb in OWN_COMMANDS:
        return Expansion()
    name = VERBS.get(verb, rest[0])
    extra = rest[1:] if call.program != "npm" else call.args[len(own.args) :]
    expansion = _run_scripts(tree, packages, [name], tuple(word for word in extra if word != "--"))
    if verb in ("exec", "x", "dlx") or (call.program != "npm" and not expansion.text):
        expansion = expansion._replace(commands=[Command(rest, at) for at in packages])
    if is_spread:
        declaration = manifest_keys("package.json", above(package, ("package.json",)), ("workspaces",))
        harness = (*expansion.harness, *above(package, ("pnpm-workspace.yaml",)))
        expansion = expansion._replace(harness=harness, partial=(*expansion.partial, declaration))
    return expansion


def expand_package_script(tree: Tree, call: Call) -> Expansion | None:
    is_sequence = call.program in ("run-s", "run-p", "npm-run-all", "npm-run-all2")
    is_node_run = call.program == "node" and call.has("--run")
    if not (is_sequence or is_node_run or call.program in MANAGERS + TASK_RUNNERS):
        return None
    package = nearest(tree, call.cwd, "package.json")
    package = call.cwd if package is None else package
    if call.program in MANAGERS:
        return _expand_manager(tree, call, package)
    if is_node_run:
        return _run_scripts(tree, [package], call.values("--run"))
    given = [
        word.partition(" ")[0]
        for word in call.args
        if not word.startswith("-") and word not in (*RUN, "run-many")
    ]
    if is_sequence:
        names = [name for glob in given for name in scripts_of(tree, package) if fnmatchcase(name, glob)]
        return _run_scripts(tree, [package], names)
    expansion = _run_scripts(tree, members(tree, package), given + call.values("--target", "--targets"))
    return expansion._replace(harness=(*expansion.harness, *above(package, (f"{call.program}.json",))))
