"""Installing the stop hook keeps the user's settings, and can be undone."""

import json
import os
import re
import sys
import tomllib
from fnmatch import fnmatchcase

import pytest
from plans.planning import plan

THEIRS = {"type": "command", "command": "say done && git lot hook stop"}
SETTINGS = {
    "model": "é\ud83d",
    "ratio": 1.0,
    "permissions": {"ask": ["Read"], "deny": []},
    "hooks": {"Stop": [{"hooks": [THEIRS]}], "Other": []},
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("host", "file", "events", "timeout"),
    [
        ("claude", ".claude/settings.json", ["Stop", "SubagentStop"], 60),
        ("codex", ".codex/hooks.json", ["Stop", "SubagentStop"], 60),
        ("gemini", ".gemini/settings.json", ["AfterAgent"], 60_000),
        ("cursor", ".cursor/hooks.json", ["stop", "subagentStop"], 60),
    ],
)
def test_each_host_gets_a_command_that_it_can_run(project, host, file, events, timeout):
    project.publish(plan("") | {"src/a": ""})
    project.git("lot", "hook", "install", host)
    project.git("lot", "hook", "install", host, "--nudge", cwd=project / "src")
    settings = json.loads((project / file).read_text())
    assert os.path.dirname(sys.executable) not in json.dumps(settings)
    assert bool(settings.pop("permissions", None)) == (host == "claude")
    (entry,) = settings["hooks"][events[0]]
    command = (entry if host == "cursor" else entry["hooks"][0])["command"]
    handler = {"command": command, "timeout": timeout}
    if host == "cursor":
        assert settings == {"version": 1, "hooks": {event: [handler] for event in events}}
    else:
        assert settings == {
            "hooks": {event: [{"hooks": [{"type": "command"} | handler]}] for event in events}
        }
    own, _, rest = os.environ["PATH"].partition(os.pathsep)
    desktop = os.environ | {"PATH": os.pathsep.join(p for p in rest.split(os.pathsep) if p != own)}
    event = json.dumps({"hook_event_name": events[0]})
    answer = json.loads(project.run("sh", "-c", command, input=event, env=desktop).stdout)
    assert answer.keys() == ({"followup_message"} if host == "cursor" else {"decision", "reason"})
    project.git("lot", "hook", "uninstall", host)
    assert not (project / file).parent.exists()


@pytest.mark.slow
@pytest.mark.parametrize(("mark", "indent", "newline"), [("", 2, "\n"), ("\ufeff", "\t", "\r\n")])
def test_other_settings_stay_through_a_link_and_come_back_byte_for_byte(local, home, mark, indent, newline):
    text = mark + (json.dumps(SETTINGS, indent=indent, ensure_ascii=False) + "\n").replace("\n", newline)
    real, link = home / "dotfiles.json", local / ".claude/settings.json"
    real.write_bytes(original := text.encode(errors="backslashreplace"))
    real.chmod(0o600)
    link.parent.mkdir()
    link.symlink_to(real)
    local.git("lot", "hook", "install", "claude")
    installed = real.read_bytes()
    settings = json.loads(installed)
    assert (settings["model"], settings["hooks"]["Stop"][0]) == (SETTINGS["model"], {"hooks": [THEIRS]})
    assert len(settings["hooks"]["Stop"]) == 2
    assert json.loads(local.git("lot", "hook", "install", "claude", "--json"))["changed"] is False
    assert real.read_bytes() == installed
    local.git("lot", "hook", "uninstall", "claude")
    assert (real.read_bytes(), link.is_symlink(), real.stat().st_mode & 0o777) == (original, True, 0o600)


@pytest.mark.slow
@pytest.mark.parametrize(
    "content",
    [
        b'{\n// mine\n"a": 1}',
        b"[]",
        b'{"hooks": []}',
        b'{"hooks": {"Stop": 1}}',
        b'{"permissions": {"ask": "all"}}',
        b'{"a": 1, "a": 2}',
        b"\xff\xfe{\0",
    ],
)
def test_settings_that_would_not_survive_are_left_alone(local, content):
    local.write({".claude/settings.json": content})
    done = local.run("git", "lot", "hook", "install", "claude", "--json", check=False)
    assert (done.returncode, json.loads(done.stdout)["problems"][0]["code"]) == (4, "settings-invalid")
    assert [file.read_bytes() for file in (local / ".claude").iterdir()] == [content]


def test_the_users_own_settings(local, home):
    local.git("lot", "hook", "install", "gemini", "--user")
    local.git("lot", "hook", "install", "codex", "--user", env=os.environ | {"CODEX_HOME": str(home / "x")})
    assert "hook stop" in (home / ".gemini/settings.json").read_text()
    assert "hook stop" in (home / "x/hooks.json").read_text()
    assert local.git("status", "--porcelain") == ""


@pytest.mark.slow
@pytest.mark.parametrize(
    "host, variable, file",
    [
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("claude", "CLAUDE_CONFIG_DIR", "settings.json"),
        ("codex", "CODEX_HOME", "hooks.json"),
        ("cursor", "CURSOR_CONFIG_DIR", "hooks.json"),
    ],
)
def test_a_users_hook_goes_to_the_hosts_own_home_and_needs_no_repository(
    local, home, monkeypatch, host, variable, file
):
    monkeypatch.setenv(variable, str(home / "elsewhere"))
    local.run("git", "lot", "hook", "install", host, "--user", cwd=home)
    assert "hook stop" in (home / "elsewhere" / file).read_text()


ASKED = [
    "git lot revise -m why",
    "git lot waive -m why",
    "git-lot approve a",
    "git lot done --revise why",
    "git lot land --accept-revisions",
    "git lot land --accept a",
    "git lot init --test-command true",
]
SPELLED_OTHERWISE = [
    "git -C x lot revise -m why",
    "bin/git-lot-waive -m why",
    "git lot done -m x --revise=why",
    "git lot init --json --test-command=true",
]
UNASKED = ["git lot verify", "git lot done -m x", "git lot land", "git lot init", "git status"]


def claude_asks(text, line):
    rules = json.loads(text)["permissions"]["ask"]
    return any(fnmatchcase(f"Bash({line})", rule) for rule in rules)


def gemini_asks(text, line):
    (rule,) = tomllib.loads(text)["rule"]
    return rule["decision"] == "ask_user" and bool(re.match(rule["commandRegex"], line))


def codex_asks(text, line):
    rules, words = [], line.split()
    exec(text, {"prefix_rule": lambda pattern, decision: rules.append((pattern, decision))})
    choices = [[[x] if isinstance(x, str) else x for x in rule] for rule, how in rules if how == "prompt"]
    return any(len(words) >= len(rule) and all(map(list.__contains__, rule, words)) for rule in choices)


@pytest.mark.parametrize(
    ("host", "file", "asks", "lines"),
    [
        ("claude", ".claude/settings.json", claude_asks, ASKED + SPELLED_OTHERWISE),
        ("gemini", ".gemini/policies/git-lot.toml", gemini_asks, ASKED + SPELLED_OTHERWISE),
        ("codex", ".codex/rules/git-lot.rules", codex_asks, ASKED),
    ],
)
def test_the_hosts_rules_ask_before_a_way_round_a_gate(local, host, file, asks, lines):
    said = local.git("lot", "hook", "install", host)
    assert f"--revise and --accept-revisions: {local / file}" in said
    text = (local / file).read_text()
    assert [line for line in lines + UNASKED if asks(text, line)] == lines
    assert "added" not in local.git("lot", "hook", "install", host)
