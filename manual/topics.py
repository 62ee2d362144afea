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
    """The name, title and blocks of each."""
    for name, text in TOPIC_TEXTS.items():
        title, *blocks = filled_blocks(text)
        assert isinstance(title, Heading), name
        yield name, title.title, blocks


def filled_blocks(text: str) -> list[Block]:
    """Return the text's blocks. A paragraph such as `@LOCKFILES@` stands for what the code says."""
    from_code: dict[str, Block] = {
        "@ABILITIES@": _abilities(),
        "@LOCKFILES@": _lockfiles(),
        "@PROGRAMS@": _listed(sorted(known_programs.KNOWN)),
        "@VARIABLES@": _variables(),
        "@STEERING@": _listed(variables.STEERING),
    }
    return [from_code.get(block, block) if isinstance(block, str) else block for block in blocks_of(text)]


def _listed(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _abilities() -> Table:
    """Return a table in which the runners that can do the same share a row."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for name in runner_names():
        features = runner_named(name).features
        abilities = {
            "reuse": Feature.READS_ARE_KNOWN in features,
            "list": Feature.LISTS_TESTS in features,
            "choose": runners_with(TracksReach, [name]),
            "follow": runners_with(Follows, [name]),
            "stop": Feature.STOPS in features,
            "split": Feature.SPLITS in features,
            "waive": Feature.IGNORES_FAILURES in features,
        }
        alike.setdefault(tuple(word for word, is_able in abilities.items() if is_able), []).append(name)
    most_able_first = sorted(alike, key=len, reverse=True)
    rows = [(_listed(alike[words]), ", ".join(words) or "none of these") for words in most_able_first]
    return Table(("Runner", "Can"), rows)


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
