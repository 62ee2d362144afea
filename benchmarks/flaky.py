"""How often a race gets through, and how often an old one stops an innocent lot: python benchmarks/flaky.py

Each trial has a ledger of its own, and a unittest suite whose one racing test fails by the system's random numbers.
"""

import argparse
import shutil
from concurrent.futures import ThreadPoolExecutor

from history import lot
from timing import heading, publish, row, run, scratch, write

FILES = {
    ".gitignore": "__pycache__/\n",
    ".lot/contract.toml": 'gates.test.run = "python3 -m unittest"\n',
    "test_calc.py": "import calc, unittest\n\nclass Calc(unittest.TestCase):\n"
    "    def test_two(self):\n        self.assertEqual(calc.two(), 2)\n",
}


def calc(share, remark=""):
    return {
        "calc.py": f"import random\n\ndef two():\n    return 2 + (random.random() < {share})  # {remark}\n"
    }


def new_race(place, share):
    """A worker runs `done` until it passes or says `test-flaky`. (whether it passed, whether it ever failed)"""
    write(publish(place, FILES | calc(0)), calc(share))
    for tries in range(100):
        answer = lot(place, "done", "-m", "Race")
        if answer["verdict"] == "pass" or answer["problems"][0]["code"] == "test-flaky":
            return answer["verdict"] == "pass", tries > 0
    raise AssertionError("it neither passed nor was called flaky")


def old_race(place, share):
    """Whether an innocent commit lands."""
    write(publish(place, FILES | calc(share)), calc(share, "innocent"))
    run(place, "git", "commit", "-qam", "Innocent")
    return lot(place, "land", "--adopt")["verdict"] == "pass"


def trials(top, kind, share, count):
    def one(number):
        place = top / f"{kind.__name__}-{share}-{number}"
        place.mkdir()
        outcome = kind(place, share)
        shutil.rmtree(place)
        return outcome

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(one, range(count)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50)
    count = parser.parse_args().trials
    heading(
        "Fails", "New: through at the first try", "New: through after a failure", "Old: innocent lot rejected"
    )
    with scratch() as top:
        for share in (0.1, 0.3, 0.5):
            new, old = trials(top, new_race, share, count), trials(top, old_race, share, count)
            retried = [passed for passed, has_failed in new if has_failed]
            cells = (count - len(retried), count), (sum(retried), len(retried)), (old.count(False), count)
            row(f"{share:.0%}", *(f"{some} of {among}" for some, among in cells))


if __name__ == "__main__":
    main()
