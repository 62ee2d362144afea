"""The man pages, in git's order of sections."""

from collections.abc import Iterator

from git_lot.cli.help import usage_text
from git_lot.cli.syntax import Command
from git_lot.cli.words import GROUPS
from git_lot.rules.contract import CONTRACT_PATH
from manual import reference
from manual.document import Block, Heading, Listing, Page, Table
from manual.parsing import blocks_of
from manual.sources import COMMAND_TEXTS, CONTRACT_TEXT, SETTINGS_TEXT, TOPIC_TEXTS, CommandText
from manual.topics import filled_blocks, topics

_COMMON_EXITS = {"2": "The command line is wrong.", "4": "It could not be judged or carried out."}
_LINE_WIDTH = 70  # of 80 columns, less man's margins


def pages(root: Command) -> list[Page]:
    return [_main_page(root), *map(_command_page, root.commands.values()), _contract_page(), *_topic_pages()]


def commands_document(root: Command) -> Iterator[Block]:
    """The commands' man pages, and the settings that they share, as one page of Markdown."""
    yield "These are the man pages, such as `git help lot-verify`. The [glossary](glossary.md) explains their terms."
    for name, command in root.commands.items():
        yield from (Heading(command.name), command.summary)
        for form in command.commands.values() or [command]:
            yield Listing(usage_text(form, width=_LINE_WIDTH), "text")
            yield from form.paragraphs
            rows = [(f"`{term.replace('`', '')}`", text) for term, text in _parameters(form).rows]
            yield Table(("Option", "Meaning"), rows)
        yield from filled_blocks(COMMAND_TEXTS[name].more)
    yield from reference.settings()


def _topic_pages() -> Iterator[Page]:
    for name, title, blocks in topics():
        yield Page(f"git-lot-{name}", 7, title, [Heading("Description"), *blocks, *_closing([])])


def _main_page(root: Command) -> Page:
    text = COMMAND_TEXTS["lot"]
    blocks = [*_opening(root, text, [root]), Heading("Commands")]
    for title, names in GROUPS.items():
        rows = [(_link(name), root.commands[name].summary) for name in names]
        blocks += [Heading(title, is_minor=True), Table((), rows)]
    blocks += [
        *_examples(text),
        *reference.settings(),
        Heading("Files"),
        reference.terms("File", SETTINGS_TEXT.files),
        *reference.size_limits(),
        *_exits(text),
        Heading("Problem codes"),
        "Every failure has a code, which ends its `error:` line. Here is each one's cause, then its way out.",
        *reference.problem_codes(is_minor=True),
        Heading("See also"),
        ", ".join(["git(1)", *map(_link, [*text.see, *TOPIC_TEXTS])]),
    ]
    return Page(root.page, 1, root.summary.rstrip("."), blocks)


def _command_page(command: Command) -> Page:
    text = COMMAND_TEXTS[command.path[0]]
    blocks = _opening(command, text, list(command.commands.values()) or [command])
    blocks += [Heading("Commands")] if command.commands else []
    for name, inner in command.commands.items():
        blocks += [Heading(name, is_minor=True), inner.summary, *inner.paragraphs, _parameters(inner)]
    blocks += [*_examples(text), *_exits(text), "git-lot(1) lists the problem codes.", *_closing(text.see)]
    return Page(command.page, 1, command.summary.rstrip("."), blocks)


def _contract_page() -> Page:
    blocks: list[Block] = [
        Heading("Synopsis"),
        f"`{CONTRACT_PATH}`",
        Heading("Description"),
        *blocks_of(CONTRACT_TEXT.introduction),
        Heading("Keys"),
        *reference.contract_keys(),
        *reference.contract_programs(),
        Heading("Examples"),
        Listing(CONTRACT_TEXT.example),
        *_closing(["init", "revise", "verify"]),
    ]
    return Page("git-lot-contract", 5, "The rules that work is judged by", blocks)


def _opening(command: Command, text: CommandText, forms: list[Command]) -> list[Block]:
    return [
        Heading("Synopsis"),
        Listing("\n".join(usage_text(form, width=_LINE_WIDTH) for form in forms), indent=0),
        Heading("Description"),
        command.summary,
        *command.paragraphs,
        *filled_blocks(text.more),
        Heading("Options"),
        _parameters(command),
    ]


def _parameters(command: Command) -> Table:
    rows = [
        (f"{', '.join(f'`{flag}`' for flag in item.flags)} {item.placeholder}".strip(), item.help)
        for item in (*command.arguments, *command.options)
    ]
    return Table((), rows)


def _examples(text: CommandText) -> Iterator[Block]:
    yield Heading("Examples")
    for caption, *lines in text.examples:
        yield from (caption, Listing("\n".join(f"$ {line}" for line in lines)))


def _exits(text: CommandText) -> list[Block]:
    return [
        Heading("Exit status"),
        reference.terms("Status", dict(sorted((_COMMON_EXITS | text.exits).items()))),
    ]


def _closing(see: list[str]) -> list[Block]:
    links = ", ".join(["git-lot(1)", *map(_link, see)])
    return [Heading("See also"), links, Heading("Git Lot"), "Part of the git-lot(1) suite."]


def _link(name: str) -> str:
    sections = {"contract": 5} | dict.fromkeys(TOPIC_TEXTS, 7)
    return f"git-lot-{name}({sections.get(name, 1)})"
