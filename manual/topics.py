"""The reference pages on one topic each: the prose in `texts/topics/`, with tables that are made from the code."""

from collections.abc import Iterable, Iterator

from git_lot.gates import variables
from git_lot.runners.ecosystems import runner_named, runner_names, runners_with
from git_lot.runners.environments.package_managers import PACKAGE_MANAGERS
from git_lot.runners.reads import known_programs
from git_lot.runners.runner import Feature, Follows, TracksReach
from manual.document import Block, Heading, Table
from manual.parsing import blocks_of
from manual.sources import TOPIC_TEXTS


def topics() -> Iterator[tuple[str, str, list[Block]]]:
    """The name, title and blocks of each. A paragraph such as `@LOCKFILES@` stands for what the code says."""
    from_code: dict[str, Block] = {
        "@ABILITIES@": _abilities(),
        "@LOCKFILES@": _lockfiles(),
        "@PROGRAMS@": _listed(sorted(known_programs.KNOWN)),
        "@VARIABLES@": _variables(),
        "@STEERING@": _listed(variables.STEERING),
    }
    for name, text in TOPIC_TEXTS.items():
        title, *blocks = blocks_of(text)
        assert isinstance(title, Heading), name
        filled = [from_code.get(block, block) if isinstance(block, str) else block for block in blocks]
        yield name, title.title, filled


def _listed(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _abilities() -> Table:
    rows = []
    for name in runner_names():
        features = runner_named(name).features
        abilities = (
            Feature.READS_ARE_KNOWN in features,
            Feature.LISTS_TESTS in features,
            runners_with(TracksReach, [name]),
            runners_with(Follows, [name]),
            Feature.STOPS in features,
            Feature.SPLITS in features,
            Feature.IGNORES_FAILURES in features,
        )
        rows.append((f"`{name}`", *("yes" if is_able else "no" for is_able in abilities)))
    return Table(
        ("Runner", "Reuse", "List", "Choose", "Follow", "Stop", "Split", "Waive"), rows, is_labelled=True
    )


def _lockfiles() -> Table:
    rows = [
        (_listed(manager.lockfiles), f"`{manager.name} {manager.install}`")
        for manager in PACKAGE_MANAGERS
        if manager.lockfiles and manager.install
    ]
    return Table(("Lockfile", "Command"), rows)


def _variables() -> Table:
    rows = [
        ("The basics", _listed(variables.BASIC)),
        ("Where toolchains are", _listed(variables.TOOLCHAINS)),
        ("Proxies, registries and certificates", _listed(variables.DOWNLOADS)),
    ]
    return Table(("Kind", "Names"), rows)
