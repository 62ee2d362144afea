"""The examples in Rust's documentation, which rustdoc runs as tests."""

import re
import textwrap
from collections.abc import Iterable

from git_lot.runners.rust.syntax import Attribute

_FENCED = r"(?ms)^[ \t>*-]*(`{3,}|~{3,})([^\n`]*)$(.*?)(?:^[ \t>*]*\1[`~]*[ \t]*$|\Z)"
_INDENTED = r"(?m)(?:\A|^[ \t]*\n)((?:(?: {4}|\t).*(?:\n+|\Z))+)"
_RUNS = r"rust|should_panic|no_run|compile_fail|test_harness|standalone_crate|edition\d+|ignore-.+"


def _is_run(fence_info: str) -> bool:
    words = re.findall(r"[\w-]+", fence_info)
    return not words or ("ignore" not in words and any(re.fullmatch(_RUNS, word) for word in words))


def markdown_examples(text: str) -> list[list[str]]:
    """Return the words of each example that rustdoc would run."""
    fenced = [f"{info} {code}" for _, info, code in re.findall(_FENCED, text) if _is_run(info)]
    # The later paragraphs of a list's item are indented too.
    indented = re.findall(_INDENTED, re.sub(_FENCED, "", text))
    return [code.split() for code in fenced + [code for code in indented if re.search(r";|assert", code)]]


def docs_among(attributes: Iterable[Attribute]) -> list[Attribute]:
    return [item for item in attributes if not item.words or b"doc =" in b" ".join(item.words)]


def examples(attributes: Iterable[Attribute]) -> list[list[str]]:
    """Return the examples in doc comments; or all the docs, if a `#[doc = ...]` may add to them."""
    docs = docs_among(attributes)
    texts = [doc.text.decode(errors="replace").replace("\r", "").removesuffix("\n") for doc in docs]
    if any(doc.words and re.search(rb"```|~~~|include_str", doc.text) for doc in docs):
        return [text.split() for text in texts]
    lines = [
        text[3:] if text.startswith("//") else re.sub(r"(?m)^ *\*(?!/)", "", text[3:-2]) for text in texts
    ]
    return markdown_examples(textwrap.dedent("\n".join(lines)))
