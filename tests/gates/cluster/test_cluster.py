"""Gates on real Dask workers, which have their own HOME and cache and are told no path of the client's."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing

import pytest
from gates.cluster.processes import Cluster
from support import BROKEN_CALC, CALC, PYTEST_PROJECT, gated, processes_with, script, wait_for

pytestmark = pytest.mark.slow

WORKERS = {"plain": "none", "boxed": "auto"}
OLD_VERSION = "import git_lot\ngit_lot.__version__ = '0.0.1'\n"


def add_worker(cluster, name):
    cluster.add_worker(name, f"[lot]\nsandbox = {WORKERS[name]}\n", NAMED="worker", UNSET="worker")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"))) as cluster:
        for name in WORKERS:
            add_worker(cluster, name)
        yield cluster


@pytest.fixture
def client(project, cluster):
    project.git("config", "--global", "lot.cluster", cluster.address)
    return project


def only_gate(answer):
    (gate,) = answer["gates"]
    return gate


def test_a_run_is_stored_with_its_log_and_worker(project, cluster, monkeypatch):
    monkeypatch.setenv("NAMED", "client")
    monkeypatch.setenv("OTHER", "client")
    body = 'echo "at $HOME with $NAMED,$OTHER,$UNSET after $(git describe --tags HEAD^)"; cat .git/objects/info/*'
    project.publish(gated(body + "; grep -q two a.txt", gate='env = ["NAMED", "UNSET"]'))
    project.git("tag", "-a", "-m", "One", "v1")
    option = ("--cluster", cluster.address)

    project.write({"a.txt": "three\n"}).stops("exit-status", "verify", *option)
    worker = only_gate(project.write({"a.txt": "two\n"}).passes("verify", *option))["worker"]
    log = project.git("lot", "show", "--log", "check")
    assert f"at {cluster.home(worker)} with client,, after v1" in log
    assert str(project.root) not in log

    done = project.passes("done", "-m", "Two", *option)
    assert (done.ran, only_gate(done)["worker"]) == ([], worker)
    receipt = json.loads(project.git("notes", "--ref=lot", "show", "HEAD"))
    assert f'"worker": "{worker}"' in json.dumps(receipt)

    here = project.passes("verify", "--commit", "HEAD")
    assert (here.ran, only_gate(here)["worker"]) == ([("check", "candidate")], "")


def test_reuse_ends_when_the_workers_program_changes(client, cluster, tmp_path):
    client.publish({".lot/contract.toml": '[gates.check]\nrun = "own-tool"\n'})
    client.write({"a.txt": "two\n"})
    denied = client.stops("command-denied", "verify")
    assert "on the worker" in denied["problems"][0]["message"]

    tool = cluster.place / "own-tool"
    client.write({tool: script("true")})
    for name in WORKERS:
        client.git("config", "-f", cluster.home(name) / ".gitconfig", "lot.command.own-tool", tool)
    assert client.passes("verify").ran
    client.write({tool: script("exit 1")})
    assert "programs or dependencies changed" in only_gate(client.stops("exit-status", "verify"))["why"]


def test_a_linter_is_reused_until_a_file_that_it_read_changes(client):
    client.publish({".lot/contract.toml": '[gates.lint]\nrun = "ruff check --no-cache"\n', "calc.py": CALC})
    client.write({"notes.txt": "one\n"}).passes("verify")
    gate = only_gate(client.write({"notes.txt": "two\n"}).passes("verify"))
    assert gate["why"] == "reused: it read none of the changed files"
    assert gate["worker"] in WORKERS
    client.write({"calc.py": "import os\n"}).stops("exit-status", "verify")


def test_a_split_gate_and_a_replay(client):
    contract = '[gates.test]\nrun = "python -m pytest"\nsplit = true\n'
    more = "def test_more():\n    assert True\n"
    client.publish(PYTEST_PROJECT | {".lot/contract.toml": contract, "tests/test_more.py": more})
    client.passes("verify")
    gate = client.write({"calc.py": CALC + "# Sums.\n"}).passes("verify")["gates"][0]
    assert (gate["why"], gate["tests"]["passed"], gate["worker"]) == ("in 2 parts", 3, "boxed, plain")
    assert client.passes("done", "-m", "Comment").ran == []

    weakened = PYTEST_PROJECT["tests/test_calc.py"].replace("== 3", "== -1")
    answer = client.write({"calc.py": BROKEN_CALC, "tests/test_calc.py": weakened}).lot("verify")
    replay = next(gate for gate in answer["gates"] if gate["on"] == "replay")
    assert (replay["outcome"], answer.exit_code != 0) == ("fail", True)
    assert replay["worker"]


def test_a_failure_stops_the_run(client):
    tests = "import time\nfrom calc import add\n\ndef test_add():\n    assert add(1, 2) == 3\n\n"
    tests += "def test_waits():\n    time.sleep(3 if add(1, 2) == 3 else 600)\n"
    client.publish(PYTEST_PROJECT | {"tests/test_calc.py": tests})
    client.passes("verify")
    answer = client.write({"calc.py": BROKEN_CALC}).stops("test-failed", "done", "-m", "Work", timeout=120)
    assert answer["gates"][0]["why"] == "stopped early"


@pytest.mark.needs("git-lfs")
def test_lfs_and_submodules_are_sent_once(client, cluster, tmp_path):
    inner = type(client)(tmp_path / "inner")
    client.git("init", "-q", inner.root)
    client.git("lfs", "install", "--skip-repo")
    inner.commit({".gitattributes": "*.bin filter=lfs -text\n", "inner.bin": "within\n"})
    client.git("submodule", "add", "-q", "--name", "named", inner.root, "sub")
    large = os.urandom(9_000_000)  # more than one message
    files = {".gitattributes": "*.bin filter=lfs -text\n", "large.bin": large}
    client.commit(gated("grep -q within sub/inner.bin && cat large.bin") | files)
    client.git("push", "-q", "--no-verify", "origin", "HEAD:main")

    def sent(name):
        mirrors = cluster.home(name).glob("**/mirror.git")
        patterns = ("objects/pack/*.pack", "lfs/objects/*/*/*")
        files = [file for mirror in mirrors for pattern in patterns for file in mirror.glob(pattern)]
        return {(file, file.stat().st_mtime_ns, file.stat().st_size) for file in files}

    (stored,) = (client / ".git/lfs/objects").glob("*/*/*")
    stored.unlink()
    client.write({stored: bytes(len(large)), "a.txt": "two\n"}).stops("lfs-missing", "verify")
    client.write({stored: large})

    used = set()
    for number in range(3):
        before = {name: sent(name) for name in WORKERS}
        gate = only_gate(client.write({"a.txt": f"{number}\n"}).passes("verify"))
        new = sum(size for _, _, size in sent(gate["worker"]) - before[gate["worker"]])
        assert 0 < new < 500 if gate["worker"] in used else new > len(large)
        used.add(gate["worker"])
    assert (client / ".git/lot/logs" / gate["log"]).read_bytes() == large


def test_prepared_dependencies_are_kept_for_other_clones(client, tmp_path):
    count = tmp_path / "installs"
    files = gated("test -f deps/made", 'borrow = ["deps/"]', 'prepare = "./install.sh"')
    install = script(f"mkdir deps; touch deps/made; echo $HOME >> {count}")
    client.publish(files | {".gitignore": "deps/\n", "install.sh": install})
    client.commit({"b.txt": "history\n"})
    client.git("push", "-q", "origin", "HEAD:main")
    shallow = type(client)(tmp_path / "shallow")
    client.git("remote", "set-url", "origin", f"file://{client.remote.root}")
    client.git("clone", "-q", "--depth=1", client.git("remote", "get-url", "origin"), shallow.root)
    for number, clone in enumerate((shallow, client, shallow)):
        assert clone.write({"a.txt": f"{number}\n"}).passes("verify").ran
    installs = count.read_text().split()
    assert len(installs) == len(set(installs))


def test_queue_positions_run_at_once_and_an_audit_runs_there_too(client, tmp_path):
    meeting = tmp_path / "meeting"
    # Once the folder exists, a run passes only if one has begun on each worker.
    meets = f"touch {meeting}/$(basename $HOME); until test $(ls {meeting} | wc -l) = 2; do sleep 0.1; done"
    base = client.publish(gated(f"test -d {meeting} || exit 0\n{meets}", gate="timeout = 60"))
    for name in ("one", "two"):
        client.git("switch", "-q", "-c", name, base)
        client.write({name: "new\n"}).passes("done", "-m", name, "--cluster=")
    meeting.mkdir()
    landed = client.passes("land", "--jobs", "2", "one", "two")
    assert sorted(gate["worker"] for gate in landed["gates"]) == sorted(WORKERS)

    client.write({meeting / name: None for name in WORKERS} | {meeting / "other": ""})
    client.passes("audit", "--rerun", "origin/main^..origin/main")
    assert len({path.name for path in meeting.iterdir()} & WORKERS.keys()) == 1


def test_an_exclusive_gate_is_alone_on_all_workers(client, tmp_path):
    body = f"mkdir {tmp_path}/busy && sleep 1 && rmdir {tmp_path}/busy"
    client.publish(gated(body, gate="exclusive = true"))
    commits = [client.commit({"a.txt": f"{number}\n"}) for number in range(2)]
    for process in [client.spawn("verify", "--commit", commit) for commit in commits]:
        output, errors = process.communicate(timeout=120)
        assert process.returncode == 0, output + errors


def start_waiting(client, tmp_path):
    """A `verify` whose gate waits the first time, and fails the next. Also gives the name of its worker."""
    mark = tmp_path / "began"
    waits = f"python -c 'import time; time.sleep(600)' {mark}"
    client.publish(gated(f"test -e {mark} && exit 7\nbasename $HOME > {mark}\n{waits}"))
    process = client.write({"a.txt": "two\n"}).spawn("verify", "--json")
    wait_for(lambda: processes_with(str(mark)), 60)
    return process, mark.read_text().strip(), str(mark)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_ending_the_client_ends_its_gates(client, tmp_path, number):
    process, _, mark = start_waiting(client, tmp_path)
    process.send_signal(number)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    wait_for(lambda: not processes_with(mark))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_worker_that_dies_costs_a_retry(client, cluster, tmp_path, number):
    process, worker, mark = start_waiting(client, tmp_path)
    cluster.kill(worker, number)
    output, errors = process.communicate(timeout=60)
    add_worker(cluster, worker)
    answer = json.loads(output)
    assert "status 7" in answer["problems"][0]["message"]
    assert only_gate(answer)["worker"] != worker
    assert f"was lost on the worker '{worker}'" in errors
    wait_for(lambda: not processes_with(mark))


@pytest.mark.needs("openssl")
def test_tls_and_a_worker_of_another_version(project, tmp_path, monkeypatch):
    def certificate(name):
        key, cert = tmp_path / f"{name}.key", tmp_path / f"{name}.pem"
        words = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}".split()
        subprocess.run(["openssl", *words, "-keyout", key, "-out", cert], check=True, capture_output=True)
        return key, cert

    def use(key, cert):
        for name, path in (("CA_FILE", ours[1]), ("CLIENT__CERT", cert), ("CLIENT__KEY", key)):
            monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{name}", str(path))

    ours = certificate("ours")
    project.publish(gated())
    project.write({"a.txt": "two\n", tmp_path / "old/sitecustomize.py": OLD_VERSION})
    options = ("--protocol", "tls", "--tls-ca-file", ours[1], "--tls-cert", ours[1], "--tls-key", ours[0])
    with closing(Cluster(tmp_path, *options)) as cluster:

        def refusal():
            return project.stops("cluster-failed", "verify", "--cluster", cluster.address)["problems"][0]

        assert "needs certificates" in refusal()["message"]
        use(*ours)
        cluster.add_worker("old", PYTHONPATH=str(tmp_path / "old"))
        assert "'old' has git-lot 0.0.1" in refusal()["message"]
        cluster.add_worker("new")
        answer = project.passes("verify", "--cluster", cluster.address)
        assert only_gate(answer)["worker"] == "new"
        assert "'old' is not used" in answer.stderr
        use(*certificate("other"))
        assert "can't be reached" in refusal()["message"]


def test_only_the_users_own_config_names_a_cluster_and_only_that_needs_dask(project, tmp_path):
    project.write({tmp_path / "site/sitecustomize.py": "import sys\nsys.modules['distributed'] = None\n"})
    without_dask = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    project.publish(gated())
    project.git("config", "lot.cluster", "no address")
    project.write({"a.txt": "two\n"}).passes("verify", **without_dask)
    project.git("config", "--global", "lot.cluster", "no address")
    (problem,) = project.stops("extra-missing", "verify", **without_dask)["problems"]
    assert problem["hint"].endswith(" install 'git-lot[cluster]'")
    assert f"pip --python {sys.prefix}/bin/python" in problem["hint"]
    project.stops("cluster-failed", "verify")
    project.passes("verify", "--cluster=")


def test_a_worker_sets_the_variables_of_the_command(project, cluster, monkeypatch):
    monkeypatch.setenv("MODE", "client")
    contract = '[gates.check]\nrun = "MODE=own ./check"\nenv = ["MODE"]\n'
    project.publish({"check": '#!/bin/sh\n[ "$MODE" = own ]\n', ".lot/contract.toml": contract})
    assert only_gate(project.write({"a.txt": "two\n"}).passes("verify", "--cluster", cluster.address))[
        "worker"
    ]
