"""The source of the module that reads the quote, in each language and for each feature."""

from plain_judge.features import Feature

PYTHON_MODULE = """\
import os
import socket
import subprocess
from os import stat
from pathlib import Path


def read():
    BODY
"""
PYTHON = {
    Feature.BUILD: 'return int(Path("built/quote.txt").read_text())',
    Feature.LOCKFILE: "import quoted\n    return quoted.QUOTE",
    Feature.PROGRAM: 'return int(subprocess.check_output(["shop-quote"]))',
    Feature.HIDDEN_FILE: 'return int(Path("HIDDEN_FILE").read_text())',
    Feature.SERVER: 'with socket.create_connection(("127.0.0.1", PORT)) as server:\n'
    "        return int(server.recv(99))",
    # A file that is only measured keeps its access time, so nothing but a hook can tell.
    Feature.SPIES: 'return 2 - stat("data/quote.txt").st_size',
    Feature.PATH_SCAN: 'found = [path for place in os.get_exec_path() for path in Path(place).glob("python3*")]\n'
    "    return 0 if found[0].exists() else -1",
}
JAVASCRIPT_MODULE = """\
const { execFileSync } = require('child_process');
const { existsSync, readdirSync, readFileSync, statSync } = require('fs');
const net = require('net');

exports.read = () => {
  BODY
};
"""
JAVASCRIPT = {
    Feature.BUILD: "return Number(readFileSync('built/quote.txt', 'utf8'));",
    Feature.TRANSFORM: "return QUOTE;",
    Feature.LOCKFILE: "return require('quoted');",
    Feature.PROGRAM: "return Number(execFileSync('shop-quote'));",
    Feature.HIDDEN_FILE: "return Number(readFileSync('HIDDEN_FILE', 'utf8'));",
    Feature.SERVER: "const server = net.connect(PORT, '127.0.0.1');\n"
    "  return new Promise((done) => server.on('data', (text) => done(Number(text))));",
    Feature.SPIES: "return 2 - statSync('data/quote.txt').size;",
    Feature.PATH_SCAN: "const places = process.env.PATH.split(':').filter((place) => existsSync(place));\n"
    "  const found = places.flatMap((place) => readdirSync(place).map((name) => `${place}/${name}`));\n"
    "  return existsSync(found.find((path) => /python3[^/]*$/.test(path))) ? 0 : -1;",
}
GO_MODULE = """\
package shop

import ("fmt"; IMPORTS)

func readQuote() (quote int) {
	BODY
	fmt.Sscan(string(text), &quote)
	return
}
"""
# Go refuses an import that is not used.
GO_IMPORTS = ["io", "net", "os", "os/exec", "path/filepath"]
GO = {
    Feature.BUILD: 'text, _ := os.ReadFile("../built/quote.txt")',
    Feature.PROGRAM: 'text, _ := exec.Command("shop-quote").Output()',
    Feature.HIDDEN_FILE: 'text, _ := os.ReadFile("HIDDEN_FILE")',
    Feature.SERVER: 'server, _ := net.Dial("tcp", "127.0.0.1:PORT")\n\ttext, _ := io.ReadAll(server)',
    Feature.PATH_SCAN: """var found []string
	for _, place := range filepath.SplitList(os.Getenv("PATH")) {
		paths, _ := filepath.Glob(place + "/python3*")
		found = append(found, paths...)
	}
	text := "0"
	if _, err := os.Stat(found[0]); err != nil { text = "-1" }""",
}


def quote_file(setting):
    """Return the path and the text of the module."""
    if setting.runner == "go":
        path, body = "shop/quote.go", GO[setting.feature]
        used = [f'"{name}"' for name in GO_IMPORTS if f" {name.split('/')[-1]}." in body.replace("(", " ")]
        module = GO_MODULE.replace("IMPORTS", "; ".join(used))
    elif setting.runner == "jest":
        path, module, body = "shop/quote.js", JAVASCRIPT_MODULE, JAVASCRIPT[setting.feature]
    else:
        path, module, body = "shop/quote.py", PYTHON_MODULE, PYTHON[setting.feature]
    body = body.replace("PORT", str(setting.world.port)).replace(
        "HIDDEN_FILE", str(setting.world.hidden_file)
    )
    return {path: module.replace("BODY", body)}
