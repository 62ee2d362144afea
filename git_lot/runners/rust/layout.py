"""What a Rust file means, apart from its layout and comments."""

import re
from collections.abc import Iterator

from git_lot.runners.rust.syntax import parse, text_of

_VECTOR = rb"vec!\s*\["


def meaning(source: bytes) -> Iterator[object]:
    """Yield all of the source that is not layout."""
    pending = [parse(source).node]
    while pending:
        node = pending.pop()
        if node.type.endswith("comment"):
            if re.match(rb"//[/!~@]|/\*[*!]", text_of(node)):
                yield text_of(node)
        elif re.search("literal|repetition", node.type) or not node.child_count:
            # Some of the text of a literal, or of a macro's `$(...),*`, is in none of its children.
            yield text_of(node)
        else:
            children = node.children
            # A last comma makes `(a,)` a tuple, and a macro's own rules may tell it from none.
            is_tuple = node.type.startswith("tuple") and [child.type for child in children].count(",") == 1
            is_macro = node.type.startswith("token") and not re.match(_VECTOR, text_of(node.parent or node))
            if len(children) > 2 and children[-2].type == "," and not (is_tuple or is_macro):
                children = [*children[:-2], children[-1]]
            pending += reversed(children)
