"""Makes the record of reach from what a gate's Pythons wrote down. Beside the tests, its nodes are:

FILE              a module, used by those that may import it
FILE:FUNCTION     used by each test, shared fixture and loading module that called it
text FILE         a file that was read as data, or a folder that was listed
<any module>      used by a module that may import by a computed name
<program>         used by a test that started one; the Pythons among them tell what they used
<unseen>          the same, if they could not
"""

from bisect import bisect
from collections import defaultdict

from msgspec import Struct, json

from git_lot.runners import reach
from git_lot.runners.python.notes import Notes


class _Record(Struct):
    """What `injected/git_lot_reach.py` writes of one runner's process."""

    nodes: list[str]
    uses: dict[str, list[int]]
    tests: list[str]
    turns: list[tuple[float, str]]  # when each test or fixture began
    sees_calls: bool


def record_of(notes: Notes) -> str:
    """Return the gate's record, or nothing if a runner's process has left none."""
    records = [json.decode(text, type=_Record) for _, text, _ in notes["reach"]]
    if not records or len(records) != len(notes["begin"]):
        return ""
    uses: dict[str, set[str]] = defaultdict(set)
    # xdist's first process only starts the others.
    for record in [record for record in records if record.tests] or records:
        for user, numbers in record.uses.items():
            uses[user].update(map(record.nodes.__getitem__, numbers))
    for node, time, start in notes["reached"]:
        # A child may go on serving later tests, or all that share the fixture which started it.
        for user in {*_users_at(records, start), *_users_at(records, time)}:
            uses[user].add(node)
    tests = {test for record in records for test in record.tests}
    return reach.encode(tests, uses, has_calls=all(record.sees_calls for record in records))


def _users_at(records: list[_Record], time: str) -> list[str]:
    """Return the test or fixture that each of the runner's workers was at."""
    turns = (record.turns for record in records if record.tests)
    return [of_worker[bisect(of_worker, (float(time), "")) - 1][1] for of_worker in turns]
