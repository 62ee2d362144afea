"""Input past a stated limit is refused without being read: the cap on memory is below its size."""

import resource
from functools import partial

import pytest
from support import gated

SIZE = 300_000_000
CAPPED = {"preexec_fn": partial(resource.setrlimit, resource.RLIMIT_DATA, (250_000_000, 250_000_000))}


def huge(path):
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.truncate(SIZE)
    return path


def said(answer):
    return answer["problems"][0]["message"]


def test_a_contract(local):
    huge(local / ".lot/contract.toml")
    local.git("-c", "core.compression=1", "add", ".")
    local.git("commit", "-qm", "Huge")
    assert "limit" in said(
        local.stops("contract-invalid", "verify", "--commit", local.commit({"a": ""}), **CAPPED)
    )


def test_a_report(local):
    body = f"dd if=/dev/null of=report.xml bs=1 seek={SIZE}"
    local.commit(gated(body, gate='runner = "junit"\nreport = "report.xml"'))
    assert "limit" in said(local.stops("tests-incomplete", "verify", **CAPPED))


@pytest.mark.slow
def test_a_receipt(local, tmp_path):
    local.commit(gated())
    local.done({"b": ""})
    blob = local.git("-c", "core.compression=1", "hash-object", "-w", huge(tmp_path / "note"))
    local.git("notes", "--ref=lot", "add", "-f", "-C", blob)
    assert "limit" in said(local.stops("evidence-mismatch", "audit", "HEAD~..", **CAPPED))


def test_a_stop_event(local, tmp_path):
    with huge(tmp_path / "event").open() as event:
        done = local.run("git-lot-hook", "stop", stdin=event, **CAPPED)
    assert (done.stdout, "limit" in done.stderr) == ("{}\n", True)
