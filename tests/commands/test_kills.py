"""Commands that are killed. `LOT_KILLS=100` makes the long run: every git call, and 100 random moments each."""

import os
import random
from itertools import count

import pytest
from commands.kills import COMMANDS, SIGNALS, VARIANTS, Scenario

KILLS = int(os.environ.get("LOT_KILLS", "0"))


@pytest.mark.parametrize("command", COMMANDS + VARIANTS)
@pytest.mark.slow
def test_a_kill_around_calls_of_git(tmp_path, command):
    scenario, chance = Scenario(tmp_path, command), random.Random(command)
    # The steps that move refs and indexes come last, and `done` and `land` have most of them.
    stride = {"done": 4, "land": 4, **dict.fromkeys(VARIANTS, 19)}.get(command, 7)
    for kills, number in enumerate(count(1) if KILLS else count(4, stride)):
        if not scenario.kill_at_call(number, chance.choice(["before", "after"]), SIGNALS[kills % 4 % 3]):
            break
    assert kills
    print(f"{command}: {kills} kills around calls of git")


@pytest.mark.parametrize("command", COMMANDS + VARIANTS)
@pytest.mark.slow
def test_a_kill_at_random_moments(tmp_path, command):
    scenario, chance = Scenario(tmp_path, command), random.Random(command)
    kills, seconds = 0, scenario.duration()
    while kills < (KILLS or 2):
        moment, reach = chance.uniform(0.3, 1) * seconds, chance.choice(["process", "group", "tree"])
        if scenario.kill_after(moment, chance.choice(SIGNALS), reach):
            kills += 1
        else:
            seconds *= 0.97
    print(f"{command}: {kills} kills at random moments")
