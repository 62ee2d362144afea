"""The commands as plain data: the one source of `-h`, the man pages and the completions."""

import inspect
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import Any, NamedTuple, get_args, get_type_hints

from git_lot.cli.words import HELP_FLAGS


class Parameter(NamedTuple):
    flags: tuple[str, ...]  # the short one first; none for an argument
    help: str
    value: str = ""  # what it takes, such as REV; empty for a switch
    choices: tuple[str, ...] = ()
    is_required: bool = False
    repeats: bool = False

    @property
    def placeholder(self) -> str:
        """Return the value as git's help writes it, such as `<rev>` or `(on | off)`."""
        words = self.choices or [f"<{word.lower()}>" for word in self.value.split("|") if word]
        return f"({' | '.join(words)})" if len(words) > 1 else "".join(words)

    @property
    def heading(self) -> str:
        return f"{', '.join(self.flags)} {self.placeholder}".strip()

    @property
    def usage(self) -> str:
        text = " ".join(filter(None, [*self.flags[:1], self.placeholder]))
        dots = "..." if self.repeats else ""
        if self.is_required:
            return text + dots
        if self.flags:
            return f"[{text}]{dots}"
        return f"[{text.strip('()')}{dots}]"


HELP = Parameter(HELP_FLAGS, "Print a short help.")


class Command(NamedTuple):
    path: tuple[str, ...]  # the words after `git lot`
    summary: str
    paragraphs: tuple[str, ...]
    options: tuple[Parameter, ...]
    arguments: tuple[Parameter, ...]
    commands: dict[str, "Command"]

    @property
    def name(self) -> str:
        return " ".join(("git lot", *self.path))

    @property
    def page(self) -> str:
        return "-".join(("git-lot", *self.path[:1]))

    @property
    def usage(self) -> list[str]:
        """Return what follows the name in a usage line, in pieces that no line break may split."""
        parameters = [item.usage for item in (*self.options, *self.arguments) if item is not HELP]
        return [*parameters, *(["<command>", "[<args>]"] if self.commands else [])]

    def walk(self) -> Iterator["Command"]:
        yield self
        for command in self.commands.values():
            yield from command.walk()

    def named_by(self, args: Sequence[str]) -> "Command":
        """Return the innermost command that these words name."""
        return self.commands[args[0]].named_by(args[1:]) if args and args[0] in self.commands else self


def describe(command: Any, path: tuple[str, ...] = ()) -> Command:
    """Return the plain data for a parser, such as `app.build` gives."""
    summary, *paragraphs = (" ".join(text.split()) for text in (command.help or "").split("\n\n"))
    types = get_type_hints(inspect.unwrap(command.callback)) if command.callback else {}
    parameters = [_parameter(item, types[item.name]) for item in command.params if not item.hidden]
    return Command(
        path,
        summary,
        tuple(paragraphs),
        options=(*(item for item in parameters if item.flags), HELP),
        arguments=tuple(item for item in parameters if not item.flags),
        commands={
            name: describe(inner, (*path, name))
            for name, inner in getattr(command, "commands", {}).items()
            if not inner.hidden
        },
    )


def _parameter(declared: Any, annotation: Any) -> Parameter:
    # Kinds of value come from our annotations, since typer's own classes for them change.
    kinds = list(_leaves(annotation))
    about, value = declared.help or "", ""
    if bool not in kinds:
        value = declared.metavar
        if isinstance(declared.default, str | int) and declared.default != "":
            about += f" The default is {declared.default}."
    return Parameter(
        tuple(sorted((flag for flag in declared.opts if flag.startswith("-")), key=len)),
        about,
        value,
        choices=_choices(kinds),
        is_required=declared.required,
        repeats=declared.multiple or declared.nargs == -1,
    )


def _choices(kinds: list[Any]) -> tuple[str, ...]:
    """Return the values of a `Literal` or of an enum."""
    enums = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Enum)]
    return (
        *(kind for kind in kinds if isinstance(kind, str)),
        *(item.value for enum in enums for item in enum),
    )


def _leaves(annotation: Any) -> Iterator[Any]:
    """Yield the annotation, and all that it is made of."""
    yield annotation
    for inner in get_args(annotation):
        yield from _leaves(inner)
