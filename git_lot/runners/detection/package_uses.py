"""Which packages of a monorepo use which: by their manifests, their imports, and paths that lead up and out."""

import posixpath
import re
from collections.abc import Iterator

from git_lot.rules.trees import LINK, Tree
from git_lot.runners.detection.monorepos import CARGO, GO, UV, Monorepo
from git_lot.runners.imports import imports_in
from git_lot.runners.manifests import decode, is_file, join, lookup, setting, strings_in, table, text, upwards
from git_lot.runners.packages import normal_name

_LISTS_A_FOLDER = r"(?i)\b(read_?dir|listdir|scandir|iterdir|r?glob|walk)\w*\("
_REQUIREMENTS = ("project.dependencies", "project.optional-dependencies", "dependency-groups", "tool.uv")


def _python_modules(tree: Tree, folder: str, prefix: str = "") -> Iterator[str]:
    for name in tree.listing(folder):
        if name.endswith(".py") or is_file(tree, join(folder, f"{name}/__init__.py")):
            yield prefix + name.removesuffix(".py")
        elif name.isidentifier() and prefix.count("/") < 2:  # a namespace, or `src`
            yield from _python_modules(tree, join(folder, name), f"{prefix}{name}/".removeprefix("src/"))


def names_of(monorepo: Monorepo, package: str) -> list[str]:
    """Return the names by which others declare or import the package, with `/` between their parts."""
    tree, manifest = monorepo.tree, join(package, monorepo.kind.manifest)
    if monorepo.kind is GO:
        return re.findall(r'(?m)^module\s+"?([^\s"]+)', text(tree, manifest))
    if monorepo.kind is UV:
        return [normal_name(str(setting(tree, manifest, "project", "name"))), *_python_modules(tree, package)]
    return [str(setting(tree, manifest, *(("package", "name") if monorepo.kind is CARGO else ("name",))))]


def _declared(monorepo: Monorepo, path: str) -> list[str]:
    """Return the names of the dependencies that the manifest declares."""
    manifest = table(monorepo.tree, path)
    if monorepo.kind is GO:
        return text(monorepo.tree, path).split()
    if monorepo.kind is UV:
        requirements = strings_in([lookup(manifest, keys.split(".")) for keys in _REQUIREMENTS])
        return [normal_name(re.split(r"[^\w.-]", item)[0]) for item in requirements]
    parts = [manifest, *table(monorepo.tree, path, "target").values()]
    tables = [part[key] for part in parts if isinstance(part, dict) for key in part if "ependencies" in key]
    names = [name for item in tables if isinstance(item, dict) for name in item]
    # A dependency may go by another name, which the root's manifest can give too.
    shared = table(monorepo.tree, join(monorepo.root, CARGO.manifest), "workspace", "dependencies")
    values = strings_in([tables, [shared.get(name) for name in names]])
    return names + [re.sub(r"^\w+:|(?<=\w)@.*", "", value) for value in values]


def _may_name_all_members(monorepo: Monorepo, source: str) -> bool:
    """Return True if the text has a path that ends by going up, or the name of a folder that holds members."""
    holders = {posixpath.basename(posixpath.dirname(member)) for member in monorepo.members} - {""}
    names = "|".join([r"\.\.", *map(re.escape, holders)])
    return bool(re.search(rf"""["'`/]({names})(/?["'`]|/\*)|parents\[[2-9]|(\.parent){{3}}""", source))


def used_by(monorepo: Monorepo, package: str, owners: dict[str, str]) -> list[str]:
    """Return the packages that this one uses directly. `owners` has the package of each name."""
    names = set(_declared(monorepo, join(package, monorepo.kind.manifest)))
    paths = set()
    for file in monorepo.files(package):
        source = "" if file.endswith((".md", ".rst")) else text(monorepo.tree, file)
        if file.endswith(".go"):
            names.update(re.findall(r'"([\w.~/-]+)"', source))
        for name, _ in imports_in(file, source):
            names.add(name.replace(".", "/") if file.endswith(".py") else name)
        if (entry := monorepo.tree.entry(file)) and entry.mode == LINK:
            source = decode(monorepo.tree.read(file) or b"")
        if re.search(_LISTS_A_FOLDER, source) and _may_name_all_members(monorepo, source):
            return sorted(monorepo.members)
        for path in re.findall(r"\.\./[\w@./-]+", source):
            # What is not imported may be opened, from the folder that the tests run in.
            paths |= {join(posixpath.dirname(file), path), "" if path in names else join(package, path)}
    owners = owners | dict.fromkeys(names_of(monorepo, package), package)
    by_name = {next((owners[start] for start in upwards(name) if start in owners), package) for name in names}
    return sorted(by_name | (set(map(monorepo.owner, paths)) - {monorepo.root}))
