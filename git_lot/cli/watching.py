"""The screen of `verify --watch`."""

import os
import signal
import sys
from functools import partial
from pathlib import Path

from git_lot.cli.output import Output
from git_lot.cli.run import in_repository, make_pasteable
from git_lot.cli.views import show_judgement
from git_lot.commands.context import Context
from git_lot.commands.verify import VerifyOptions, verify
from git_lot.commands.watch import watch
from git_lot.rules.results import Judgement

_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def watch_and_show(root: Path, options: VerifyOptions, as_json: bool) -> None:
    out = Output(sys.stdout)

    def judge(options: VerifyOptions) -> Judgement:
        # Each verdict opens the repository anew, since it keeps what it has read of refs and config.
        show = partial(_show, options, as_json)
        result: Judgement = in_repository(lambda context: verify(context, options), show, out)
        if out.has_no_reader:
            os.kill(os.getpid(), signal.SIGTERM)
        return result

    watch(root, options, judge)


def _show(options: VerifyOptions, as_json: bool, context: Context, result: Judgement, out: Output) -> None:
    if options.is_outdated and options.is_outdated.is_set():
        return
    make_pasteable(result)
    if as_json:
        out.json(result)
        return
    if out.is_terminal:
        out.write(_CLEAR_SCREEN)
    show_judgement(context, result, out)
    Output(sys.stderr).notes(result.notes)
    Output(sys.stderr).problems(result.problems)
    if result.problems:
        state = "waiting for a save"
    elif options.quick:
        state = "all tests will run when the files are still"
    else:
        state = "ready for 'git lot done'; waiting for a save"
    out.line((f"{state}; Ctrl-C ends it", "dim"))
