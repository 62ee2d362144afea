r"""The stack of a failure, as it travels inside the failure's message.

A frame is `\2FILE:LINE\3`, or `\2\3` if it is not in the project's own files. The deepest comes first.
"""

import re
from collections.abc import Iterable

_FRAME = r"\x02((?:[^\x02\x03\n]+:\d{1,9})?)\x03"


def encode_stack(frames: Iterable[str]) -> str:
    return "".join(f"\x02{frame}\x03" for frame in frames)


def split_stack(text: str) -> tuple[str, list[str]]:
    """Return the message without its frames, wherever they stand in it, and the frames."""
    return re.sub(_FRAME, "", text).strip(), re.findall(_FRAME, text)
