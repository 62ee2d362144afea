"""A run is not reused once a program, file or server outside its tree may have changed, and it says which."""

import json
import os
import socket
import sqlite3
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support import PYTEST_PROJECT, gated, script


def why(answer):
    return answer["gates"][0]["why"]


def in_pytest(body):
    return PYTEST_PROJECT | {
        "tests/test_it.py": f"import os, socket, subprocess\ndef test_it():\n    {body}\n"
    }


def in_node(body):
    test = f'require("node:test")("it", async () => {{ {body} }})'
    return {"package.json": '{"scripts": {"test": "node --test"}}', "a.test.js": test}


def in_go(imports, body):
    test = f'package m\nimport ({imports}; "testing")\nfunc TestIt(t *testing.T) {{ {body} }}\n'
    return {"go.mod": "module m\ngo 1.21\n", "a_test.go": test}


STARTERS = {
    "pytest": in_pytest("subprocess.check_call(['render'])"),
    "pytest-shell": in_pytest("assert not os.system('render')"),
    "script": gated("render"),
    "node": in_node('require("child_process").execFileSync("render")'),
    "go": in_go('"os/exec"', 'if exec.Command("render").Run() != nil { t.Fail() }'),
}


@pytest.mark.slow
@pytest.mark.needs("go", "node", "npm")
@pytest.mark.parametrize("place", ["late", "early"])
@pytest.mark.parametrize("starter", STARTERS)
def test_a_program_that_is_replaced_or_hidden_ends_reuse(project, tmp_path, monkeypatch, starter, place):
    monkeypatch.setenv("PATH", f"{tmp_path}/early:{tmp_path}/late", prepend=os.pathsep)
    project.publish(STARTERS[starter] | {f"{tmp_path}/late/render": script("true")})
    project.write({"notes": "x"}).passes("verify")
    assert not project.passes("verify").ran
    answer = project.write({f"{tmp_path}/{place}/render": script("false")}).lot("verify")
    assert (answer["verdict"], why(answer)) == ("fail", f"'{tmp_path}/{place}/render' changed")


def test_a_failure_while_a_program_was_broken_is_no_race(project, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}/bin", prepend=os.pathsep)
    project.publish(STARTERS["pytest"])
    for body, verdict in (("true", "pass"), ("false", "fail"), ("true", "pass")):
        project.write({"notes": "x", f"{tmp_path}/bin/render": script(body)})
        assert project.lot("verify")["verdict"] == verdict


def test_a_program_that_did_not_run_may_change(project, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}/bin", prepend=os.pathsep)
    project.publish(in_pytest("assert not os.system('true')") | {f"{tmp_path}/bin/render": script("true")})
    project.write({"notes": "x"}).passes("verify")
    assert not project.write({f"{tmp_path}/bin/render": script("false")}).passes("verify").ran


READERS = {
    "pytest": in_pytest("assert open(os.path.expanduser('~/.config/app/mode')).read() == 'good'"),
    "script": gated('grep -q good "$HOME"/.config/app/mode'),
    "node": in_node(
        'if (require("fs").readFileSync(process.env.HOME + "/.config/app/mode") != "good") throw 1'
    ),
    "go": in_go(
        '"os"',
        'if b, _ := os.ReadFile(os.Getenv("HOME") + "/.config/app/mode"); string(b) != "good" { t.Fail() }',
    ),
}


@pytest.mark.slow
@pytest.mark.needs("go", "node", "npm")
@pytest.mark.parametrize("reader", READERS)
def test_a_changed_file_in_a_hidden_folder_ends_reuse(project, home, sandbox, reader):
    project.publish(READERS[reader] | {f"{home}/.config/app/mode": "good"})
    project.write({"notes": "x"}).passes("verify")
    assert not project.passes("verify").ran
    answer = project.write({f"{home}/.config/app/mode": "bad!"}).lot("verify")
    assert (answer["verdict"], why(answer)) == ("fail", f"'{home}/.config/app/mode' changed")


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    ["import pytest; pytest.raises(OSError, open, PLACE + '/new')", "assert os.listdir(PLACE) == ['old']"],
)
def test_a_new_file_where_a_test_looked_ends_reuse(project, home, body):
    project.publish(in_pytest(body.replace("PLACE", repr(f"{home}/.app"))) | {f"{home}/.app/old": ""})
    project.write({"notes": "x"}).passes("verify")
    answer = project.write({f"{home}/.app/new": ""}).lot("verify")
    assert (answer["verdict"], why(answer)) == ("fail", f"'{home}/.app/new' changed")


THROUGH_LINKS = {
    "pytest": in_pytest(
        "os.symlink('PLACE', link := os.environ['TMPDIR'] + '/l'); mode = open(link + '/mode').read(); "
        "os.remove(link); assert mode == 'good'"
    ),
    "node": in_node(
        'const fs = require("fs"), link = process.env.TMPDIR + "/l"; fs.symlinkSync("PLACE", link); '
        'const mode = fs.readFileSync(link + "/mode"); fs.unlinkSync(link); if (mode != "good") throw 1'
    ),
    "committed": gated("grep -q good link/mode"),
}


@pytest.mark.slow
@pytest.mark.needs("node", "npm")
@pytest.mark.parametrize("reader", THROUGH_LINKS)
def test_a_changed_file_behind_a_link_ends_reuse(project, home, sandbox, reader):
    place = home / "data"
    if reader == "committed":
        (project / "link").symlink_to(place)
    project.write({name: text.replace("PLACE", str(place)) for name, text in THROUGH_LINKS[reader].items()})
    project.publish({f"{place}/mode": "good"})
    project.write({"notes": "x"}).passes("verify")
    assert not project.passes("verify").ran
    answer = project.write({f"{place}/mode": "bad!"}).lot("verify")
    assert answer["verdict"] == "fail"
    assert str(place) in why(answer)


def test_a_file_that_the_runs_themselves_keep_changing_ends_reuse_only_if_another_does(project, home):
    history = home / ".history"
    body = f"assert 'bad' not in open('{history}').read(); open('{history}', 'a').write('ran')"
    project.publish(in_pytest(body) | {history: ""})
    project.write(in_pytest(f"{body} # edited") | {"notes": "x"})
    assert len(project.passes("verify").ran) > 1
    assert not project.passes("verify").ran
    answer = project.write({history: "bad"}).lot("verify")
    assert (answer["verdict"], why(answer)) == ("fail", f"'{history}' changed")


def test_a_new_rust_compiler_ends_reuse(project, home, monkeypatch):
    compiler = f"{home}/rustup/toolchains/stable/bin/rustc"
    monkeypatch.setenv("RUSTUP_HOME", f"{home}/rustup")
    project.publish(gated("du >/dev/null") | {compiler: "1"})
    project.passes("verify")
    assert why(project.write({compiler: "22"}).passes("verify")) == f"'{compiler}' changed"


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving(port=0):
    with HTTPServer(("127.0.0.1", port), Page) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


CALLERS = {
    "pytest": in_pytest("socket.create_connection(('127.0.0.1', PORT)).close()"),
    "script": gated(
        "python3 -I -c 'import urllib.request as r; r.build_opener(r.ProxyHandler({})).open(\"http://127.0.0.1:PORT\")'"
    ),
    "node": in_node('await fetch("http://127.0.0.1:" + PORT)'),
    "go": in_go('"net"', 'if _, err := net.Dial("tcp", "127.0.0.1:PORT"); err != nil { t.Fail() }'),
    "cargo": {
        "Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n',
        ".gitignore": "target\nCargo.lock\n",
        "src/lib.rs": '#[test] fn it() { std::net::TcpStream::connect(("127.0.0.1", PORT)).unwrap(); }',
    },
}


@pytest.mark.slow
@pytest.mark.needs("cargo", "go", "node", "npm")
@pytest.mark.parametrize("caller", CALLERS)
def test_a_run_that_called_another_server_is_never_reused(project, sandbox, monkeypatch, caller):
    monkeypatch.setenv("CGO_ENABLED", "0")
    with serving() as port:
        project.publish({name: text.replace("PORT", str(port)) for name, text in CALLERS[caller].items()})
        project.write({"notes": "x"}).passes("verify")
        again = project.passes("done", "-m", "Work")
    assert f"called the server at '127.0.0.1:{port}'" in why(again)
    assert [run for run in again.ran if run[1] == "candidate"] == again.ran[:1]


def test_a_server_that_the_run_started_is_its_own(project, sandbox):
    body = "server = socket.create_server(('127.0.0.1', 0)); socket.create_connection(server.getsockname())"
    project.publish(in_pytest(body) | {"README.md": "Hello\n"})
    project.write({"README.md": "One\n"}).passes("verify")
    assert not project.write({"README.md": "Two\n"}).passes("verify").ran


def test_a_server_that_comes_up_later_ends_reuse(project):
    with closing(socket.socket()) as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", port := 20000 + os.getpid() % 10000))  # It is ours, and refuses calls.
        project.publish(in_pytest(f"assert socket.socket().connect_ex(('127.0.0.1', {port}))"))
        project.write({"notes": "x"}).passes("verify")
        assert not project.passes("verify").ran
        holder.listen()
        answer = project.lot("verify")
    assert (answer["verdict"], why(answer)) == ("fail", f"there is now a server at '127.0.0.1:{port}'")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "client"),
    [
        (gated("true || curl --version"), "curl"),
        (in_pytest("import psycopg") | {"psycopg.py": ""}, "psycopg"),
    ],
)
def test_a_client_that_no_hook_can_watch_ends_reuse(project, files, client):
    project.publish(files)
    project.write({"notes": "x"}).passes("verify")
    assert why(project.passes("verify")) == f"it may have called a server through '{client}'"


def test_a_lost_note_ends_reuse(project):
    limit = (
        "import resource as r; old = r.getrlimit(r.RLIMIT_NOFILE); r.setrlimit(r.RLIMIT_NOFILE, (0, old[1]))"
    )
    project.publish(in_pytest(f"{limit}; os.system('true'); r.setrlimit(r.RLIMIT_NOFILE, old)"))
    project.write({"notes": "x"}).passes("verify")
    assert why(project.passes("verify")) == "a note of what it read was lost"


@pytest.mark.slow
@pytest.mark.parametrize(("hours", "reason"), [(23, ""), (25, "its last run is over 24 hours old")])
def test_no_run_is_reused_after_a_day(project, hours, reason):
    project.publish(gated())
    project.passes("verify")
    with closing(sqlite3.connect(project / ".git/lot/ledger.sqlite")) as ledger, ledger:
        ingredients = json.loads(ledger.execute("SELECT ingredients FROM runs").fetchone()[0])
        record = json.loads(ingredients["record"])
        ingredients["record"] = json.dumps(record | {"made_at": record["made_at"] - hours * 3600})
        ledger.execute("UPDATE runs SET ingredients = ?", [json.dumps(ingredients)])
    assert why(project.passes("verify")) == reason


def test_the_changed_files_that_it_read_are_named(project):
    project.publish(
        in_pytest("open('a.txt'), open('b.txt')") | dict.fromkeys(["README", "a.txt", "b.txt"], "1")
    )
    project.write({"README": "2"}).passes("verify")
    assert why(project.write({"README": "3", "b.txt": "2"}).passes("verify")) == "the tree changed: b.txt"
    assert (
        why(project.write({"a.txt": "3", "b.txt": "3"}).passes("verify"))
        == "the tree changed: a.txt and 1 more"
    )


def test_it_says_why_an_unread_file_counts(project):
    project.publish(in_pytest("os.system('du >/dev/null')") | {"README": "1"})
    project.write({"README": "2"}).passes("verify")
    reason = "the tree changed: README; any file counts, since it may have run 'du'"
    assert why(project.write({"README": "3"}).passes("verify")) == reason
