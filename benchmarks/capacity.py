"""Simulate a landing queue on a cluster: python benchmarks/capacity.py [--lots N] [--minutes M] [--failures SHARE]

The queue's own `Lookahead` chooses what is judged when, on a simulated clock. One `land` follows another; each
takes all the lots that wait, and pushes at its end. A bad lot fails wherever it is, and only at the end of its run.
"""

import argparse
import random
import statistics
from bisect import bisect_right
from itertools import accumulate, product
from types import SimpleNamespace as Record
from unittest.mock import patch

from timing import heading, row

from git_lot.landing import lookahead
from git_lot.landing.offers import Options

DAY = 1440  # minutes, as are all times here
DAYS, OVERHEAD = 14, 0.25  # the latter for each run: sending, checking out, starting the runner
WORKERS = (8, 12, 16, 24, 32, 64, 128)


class Evaluation:
    def __init__(self, pool, ends, fails, has_company):
        self.pool, self.ends, self.fails, self.has_company, self.started = (
            pool,
            ends,
            fails,
            has_company,
            self,
        )

    def is_over(self):
        return self.ends <= self.pool.now

    def result(self):
        return Record(problems=self.fails, tests_changed=())

    def drop(self):
        self.ends = min(self.ends, self.pool.now)


class Pool:
    """Stands in for `Evaluations`, and keeps the clock."""

    def __init__(self, setup):
        self.setup, self.now, self.open, self.pool = setup, 0.0, [], self

    def start(self, what, lots, checks, request, *, has_company):
        setup, fails = self.setup, any(lot.is_bad for lot in lots)
        if not has_company:
            self.wait_for_all()
        self.open = [item for item in self.open if not item.is_over()]
        ends = sorted(item.ends for item in self.open)
        begins = ends[-setup.jobs] if len(ends) >= setup.jobs else self.now
        runs = 1
        if fails and setup.parts > 1:
            runs += 1  # The part that failed runs on the base's code too.
        if fails and not has_company:
            runs += setup.retries
        minutes = runs * (setup.minutes / setup.parts + OVERHEAD)
        self.open.append(Evaluation(self, begins + minutes, fails, has_company))
        return self.open[-1]

    def confirmed(self, evaluation):
        if evaluation.fails and evaluation.has_company:
            evaluation = self.start("", [Record(is_bad=True)], (), None, has_company=False)
            self.wait_for_all()
        return evaluation

    def is_idle(self):
        return all(item.is_over() for item in self.open)

    def wait_for_first(self, running):
        self.now = min(item.ends for item in running)

    def wait_for_all(self):
        self.now = max([self.now, *(item.ends for item in self.open)])


class Applier:
    def apply(self, offer, base, batch):
        return Record(offer=offer, can_join=lambda first: True, brings_waiver=False, check=None)

    def stand_in(self, batch):
        return "commit"

    def policy_of(self, batch):
        return [applied.offer for applied in batch]


def land(pool, lots):
    """One command. What it does with each step is what `Queue` does on a green target."""
    setup, has_passed = pool.setup, False
    ahead = lookahead.Lookahead(pool, Applier(), Options(jobs=setup.jobs, batch=setup.batch))
    ahead.waiting.extend(lots)
    with patch.object(lookahead, "wait_for_any", pool.wait_for_first):
        while step := ahead.next_step("tip", one_by_one=False):
            if not step.has_failed():
                ahead.clear_suspects(len(step.offers))
                has_passed = True
            elif len(step.offers) > 1:
                ahead.put_back(step.offers, suspects=len(step.offers))
            else:
                ahead.clear_suspects(ahead.suspects)
                if has_passed:  # It runs without those before it, to see whether it clashes with one.
                    pool.start("", step.offers, (), None, has_company=setup.jobs > 1)
    pool.wait_for_all()


def waits(setup, lots):
    """From each lot's arrival to the end of the command that took it. None if the queue falls a day behind."""
    pool, found, arrivals = Pool(setup), [], [lot.arrives for lot in lots]
    while len(found) < len(lots):
        pool.now = max(pool.now, arrivals[len(found)])
        taken = lots[len(found) : bisect_right(arrivals, pool.now)]
        land(pool, taken)
        found += [pool.now - lot.arrives for lot in taken]
        if pool.now - taken[0].arrives > DAY:
            return None
    return found


def arriving(per_day, failures):
    """At random, around the clock."""
    chance, lots = random.Random(1), []
    for number, at in enumerate(accumulate(chance.expovariate(per_day / DAY) for _ in range(per_day * DAYS))):
        commit, is_bad = Record(oid=number, parent=None, subject=""), chance.random() < failures
        lots.append(
            Record(commit=commit, arrives=at, is_bad=is_bad, landed_as=None, problems=(), receipt=None)
        )
    return lots


def cell(setup, lots):
    found = waits(setup, lots)
    return f"{statistics.median(found):.0f} / {statistics.quantiles(found, n=20)[-1]:.0f}" if found else "-"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lots", type=int, default=1000, help="in a day")
    parser.add_argument("--minutes", type=float, default=10, help="that the suite takes on one worker")
    parser.add_argument("--failures", type=float, default=0.05, help="the share of bad lots")
    options = parser.parse_args()
    lots = arriving(options.lots, options.failures)
    print("Minutes that a lot waits, median / 95th percentile; '-' if the queue falls a day behind.\n")
    heading("Gate", "`land`", *WORKERS)
    for split, retries, batch in product((True, False), (1, 0), (False, True)):
        same = {"minutes": options.minutes, "retries": retries, "batch": batch}
        setups = [
            Record(jobs=1, parts=n, **same) if split else Record(jobs=n, parts=1, **same) for n in WORKERS
        ]
        gate = f"`split = {str(split).lower()}`, `retries = {retries}`"
        words = ([] if split else ["`--jobs WORKERS`"]) + (["`--batch`"] if batch else [])
        row(gate, " ".join(words), *(cell(setup, lots) for setup in setups))


if __name__ == "__main__":
    main()
