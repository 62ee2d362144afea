"""Reads what a gate's Pythons noted about the tree's files: one `python-PID.notes` for each process.

A note is four fields, each ended by a NUL: a kind, a file from the root, a name in that file, and who used it.

    begin, end                   a run of pytest or unittest, or one of xdist's workers; no file
    module, script               a file that was loaded, or that was the program
    uses                         a module, or a function or class in it, that another module has imported
    named, collected, doctests   a file that fits the pattern for tests, that gave tests, or that gave examples
    config, plugin, support      what gave the runner settings, hooks or fixtures, or base classes and tests
    entry-point, rewritten       a plugin that is installed, and a module whose asserts pytest rewrote
    runs-pytest                  a test file that uses `pytester`
    settings, chosen-settings    Django's; the latter if an option named them
    stand-in                     a file that was taken for a module that a tool imports
    linter                       a module that a linter loaded; its user is `tool` or `plugin`
    reach                        no file; in place of the name, the JSON that `reach.py` reads
    reached                      a node that a test's child process used, when it did, and when it began
"""

import os
from collections import defaultdict

from git_lot.runners.launch import Launch
from git_lot.runners.results.reading import read_bounded

Notes = defaultdict[str, list[tuple[str, str, str]]]  # by kind


def read_notes(launch: Launch) -> Notes:
    notes: Notes = defaultdict(list)
    for path in launch.result_files("python", "notes"):
        fields = iter(os.fsdecode(read_bounded(path)).split("\0")[:-1])
        # A note that was cut off is dropped. If a runner wrote it, its `end` is missing too.
        for kind, file, name, user in zip(fields, fields, fields, fields, strict=False):
            notes[kind].append((file, name, user))
    return notes
