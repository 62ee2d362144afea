"""Imports that work only because a package was installed by hand."""

import pytest
from runners.environments.samples import checked, install, package

from git_lot.runners.imports import imports_in


def by_hand(site, distribution, *files):
    info = site / f"{distribution}-1.0.dist-info"
    info.mkdir()
    (info / "RECORD").write_text("".join(f"{file},,\n" for file in files))


def undeclared(project):
    problems = project.lot("verify")["problems"]
    assert {problem["code"] for problem in problems} <= {"undeclared-dependency"}
    return [(problem["path"], problem["hint"].partition("declare it: ")[2]) for problem in problems]


def test_a_python_import_must_be_in_the_lockfile(project):
    lock = '[[package]]\r\nname = "pyyaml"\r\n[[package]]\r\nname = "cloud-auth"\r\n'
    optional = "try:\n    import fast\nexcept ImportError:\n    fast = None\n"
    project.publish(checked("true") | {"uv.lock": lock, "old.py": optional, "util.py": ""})
    site = install(project)
    by_hand(site, "PyYAML", "yaml/__init__.py")
    by_hand(site, "cloud_auth", "cloud/auth/__init__.py")
    by_hand(site, "cloud_store", "cloud/store/__init__.py")
    for name in ("fast", "util", "sphinx"):
        by_hand(site, f"py_{name}", f"{name}.py")
    project.write(
        {
            "a.py": f'"""\nimport sphinx\n"""\nimport json, yaml, util\nfrom cloud import auth\n{optional}',
            "docs/conf.py": "import sphinx\n",
            "docs/requirements.txt": "py-sphinx>=1\n",
            "tool.py": "# /// script\n# ///\nimport sphinx\n",
        }
    )
    assert undeclared(project) == []
    project.write({"b.py": "from cloud import store\n", "old.py": "import fast\n"})
    assert undeclared(project) == [("b.py", "uv add cloud-store"), ("old.py", "uv add py-fast")]
    assert undeclared(project.write({"uv.lock": None})) == []


def test_a_node_import_must_be_in_the_lockfile(project):
    project.publish(
        checked("true")
        | {
            "package.json": package("app", workspaces=["packages/*"]),
            "packages/core/package.json": package("core"),
            "yarn.lock": '"@s/locked@^1":\n  version "1.0.0"\n',
        }
    )
    project.write({f"node_modules/{name}/index.js": "" for name in ("@s/locked", "@s/extra", "core")})
    project.write(
        {"a.ts": 'import "@s/locked/x"; import "core"; import "fs"; import "@/alias"; // import "@s/extra"'}
    )
    assert undeclared(project) == []
    project.write({"packages/core/b.js": 'const extra = require("@s/extra/y");'})
    assert undeclared(project) == [("packages/core/b.js", "cd packages/core && yarn add @s/extra")]


@pytest.mark.parametrize(
    ("path", "source", "names"),
    [
        ("a.py", "import a.b as c, d  # import e\nfrom f import (\n g,  # h, i\n j as k)", "a.b d f.g f.j"),
        ("a.py", "x = '''\nimport a\n'''\nimportant = 1\nimport_module('b')\nimport c, \\\n d", "b c d"),
        ("a.js", "import {\n a } from 'a'\nexport * from \"b\"\nawait import(`c`)\nArray.from('d')", "a b c"),
        ("a.js", "x = `require('a')`; /* import 'b' */ y = \"import 'c'\"; require('d')", "d"),
        ("a.jsx", "x = <p>Hello from 'a'</p>; y = `${require('b')}`; z = /from 'c'/", "b"),
        ("a.vue", "<template>from 'a'</template>\n<script>\nimport 'b' // import 'c'\n</script>", "b"),
    ],
)
def test_the_imports_of_a_file(path, source, names):
    assert sorted(item.name for item in imports_in(path, source)) == names.split()
