"""Small projects to borrow from, and the proofs that every kind of them must pass."""

import json
import os
import zipfile

from support import BROKEN_CALC, CALC, gated

IGNORED = "__pycache__/\n.venv/\nnode_modules/\n*.egg-info/\nbuild/\n*.so\n_version.py\n"
BACKENDS = {"hatchling": "hatchling.build", "setuptools": "setuptools.build_meta"}
CHECK_CALC = "import calc; assert calc.add(1, 2) == 3"
CALC_JS = "exports.add = (a, b) => a + b;\n"
BROKEN_CALC_JS = "exports.add = (a, b) => a - b;\n"
CHECK_CALC_JS = "require('assert').equal(require('calc').add(1, 2), 3);\n"
SOURCE = "src/calc/__init__.py"


def checked(body, **keys):
    return {".gitignore": IGNORED, **gated(body, **keys)}


def python_project(body=f"python -P -c '{CHECK_CALC}'", backend="hatchling", more="", source=SOURCE, **keys):
    pyproject = f"""\
[build-system]
requires = ["{backend}"]
build-backend = "{BACKENDS[backend]}"
[project]
name = "calc"
version = "1"
{more}
"""
    return {**checked(body, **keys), "pyproject.toml": pyproject, source: CALC}


def install(project, *what, at=".venv"):
    project.run("uv", "venv", "-q", str(at))
    if what:
        project.run("uv", "pip", "install", "-q", "-p", f"{at}/bin/python", *what)
    return next((project / at).glob("lib/*/site-packages"))


def wheel(directory, name, version):
    """A dependency that needs no registry."""
    path, info = directory / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"VERSION = {version}\ndef main():\n    import calc; assert calc.add(1, 2) == 3\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in files.items():
            archive.writestr(member, content)
        archive.writestr(f"{info}/RECORD", "".join(f"{member},,\n" for member in [*files, f"{info}/RECORD"]))
    return path


def package(name, **fields):
    return json.dumps({"name": name, "version": "1.0.0", **fields})


def side_commit(project, files):
    """A commit on the target that the workspace does not have."""
    place = project.root.with_name(f"{project.root.name}-aside")
    project.git("worktree", "add", "-q", "--detach", str(place), "origin/main")
    commit = type(project)(place).commit(files)
    project.git("worktree", "remove", "--force", str(place))
    return commit


def assert_loads_the_checkout(project, source=SOURCE, broken=BROKEN_CALC):
    """A broken commit fails beside a sound workspace, and a sound one passes beside a broken workspace."""
    project.stops("exit-status", "verify", "--commit", side_commit(project, {source: broken}))
    sound = side_commit(project, {"a.txt": "two\n"})
    project.write({source: broken}).passes("verify", "--commit", sound)


def contents(directory):
    """Every file and link below it, and which inode it is."""
    found = {}
    for folder, names, files in os.walk(directory):
        for path in (os.path.join(folder, name) for name in (*names, *files)):
            if "__pycache__" not in path and (os.path.islink(path) or os.path.isfile(path)):
                status = os.lstat(path)
                found[path] = status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode
    return found
