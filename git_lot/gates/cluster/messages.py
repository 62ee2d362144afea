"""What a client and a worker tell each other. It all travels as JSON."""

import json
from typing import TypeVar

import msgspec
from msgspec import Struct

from git_lot.gates.job import Job
from git_lot.gates.record import Record
from git_lot.repo.mirror import Layout
from git_lot.rules.reports import Case, Run

T = TypeVar("T")

TOPIC = "git-lot"  # of the events by which a worker says that a task has got its place
CHUNK_BYTES = 8_000_000  # of a file, in one message


class Order(Struct, frozen=True):
    project: str  # names the worker's mirror
    folder: str  # the name that the checkout gets
    layout: Layout
    job: Job
    variables: dict[str, str]  # the client's, which the gate gets beside the worker's own


class Outcome(Struct, frozen=True):
    run: Run
    record: Record  # its states also cover the worker's programs and dependencies


class News(Struct, frozen=True):
    is_running: bool  # false while the checkout is filled, prepared and built
    cases: list[Case]  # the tests that have ended since the last news
    outcome: Outcome | None


def decode(text: str, kind: type[T]) -> T:
    return msgspec.convert(json.loads(text), kind)
