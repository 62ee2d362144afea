import shlex
from copy import deepcopy

import pytest

from git_lot.rules.hosts import PROTOCOLS, Host, stop_command, with_hook, without_hook

COMMAND = stop_command("/opt/bin", nudge=False)
CLAUDE = PROTOCOLS[Host.CLAUDE]
THEIRS = {"type": "command", "command": "notify"}


def group(timeout):
    return [{"hooks": [{"type": "command", "command": COMMAND, "timeout": timeout}]}]


def test_the_command_keeps_an_odd_directory_as_one_word():
    words = shlex.split(stop_command("/it's $here; too", nudge=True))
    assert words == ["env", "PATH=$PATH:/it's $here; too", "git-lot", "hook", "stop", "--nudge"]


def test_each_host_gets_its_own_events_shape_and_unit_of_time():
    plain = [{"command": COMMAND, "timeout": 60}]
    assert {host: with_hook({}, PROTOCOLS[host], COMMAND) for host in Host} == {
        "claude": {"hooks": {"Stop": group(60), "SubagentStop": group(60)}},
        "codex": {"hooks": {"Stop": group(60), "SubagentStop": group(60)}},
        "gemini": {"hooks": {"AfterAgent": group(60_000)}},
        "cursor": {"version": 1, "hooks": {"stop": plain, "subagentStop": plain}},
    }


@pytest.mark.parametrize("host", Host)
@pytest.mark.parametrize("has_own", [False, True])
def test_installing_twice_is_once_and_uninstalling_gives_the_settings_back(host, has_own):
    protocol = PROTOCOLS[host]
    hooks = {protocol.events[0]: [THEIRS, {"hooks": []}, "odd"], "Other": []}
    settings = protocol.header | {"model": "m", "hooks": hooks} if has_own else {}
    before = deepcopy(settings)
    installed = with_hook(settings, protocol, COMMAND)
    assert settings == before != installed
    assert with_hook(installed, protocol, COMMAND) == installed
    assert without_hook(installed, protocol) == without_hook(settings, protocol) == before


@pytest.mark.parametrize(
    "earlier", ["git lot hook stop", "git-lot-hook stop --nudge", stop_command("/it's old", nudge=True)]
)
def test_an_earlier_hook_of_ours_is_replaced_and_its_group_keeps_the_rest(earlier):
    settings = {"hooks": {"Stop": [{"matcher": "", "hooks": [{"command": earlier}, THEIRS]}]}}
    assert with_hook(settings, CLAUDE, COMMAND)["hooks"]["Stop"] == [
        {"matcher": "", "hooks": [THEIRS]},
        *group(60),
    ]


@pytest.mark.parametrize("command", ["git lot hook stop && notify", "./mine.sh git-lot hook stop"])
def test_a_users_command_that_calls_ours_is_the_users(command):
    settings = {"hooks": {"Stop": [{"hooks": [{"command": command}]}]}}
    assert without_hook(settings, CLAUDE) == settings


@pytest.mark.parametrize(("hooks", "said"), [([], "'hooks' is no object"), ({"Stop": {}}, "'hooks.Stop'")])
def test_settings_with_no_place_for_a_hook_are_refused(hooks, said):
    with pytest.raises(ValueError, match=said):
        with_hook({"hooks": hooks}, CLAUDE, COMMAND)
