"""The screen of `verify --watch`."""

import os
import signal
import sys
from contextlib import closing
from pathlib import Path

from git_lot.cli.live import LiveProgress
from git_lot.cli.output import Output
from git_lot.cli.run import Opened, keep_options, pasteable
from git_lot.cli.views import show_judgement
from git_lot.commands.verify import VerifyOptions, verify
from git_lot.commands.watch import watch
from git_lot.ledger.ledger import Ledger
from git_lot.repo.repository import Repository
from git_lot.rules.results import Judgement

_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def watch_and_show(root: Path, options: VerifyOptions, as_json: bool) -> None:
    out, err = Output(sys.stdout), Output(sys.stderr)

    def judge(options: VerifyOptions) -> Judgement:
        # Each verdict opens the repository anew, since it keeps what it has read of refs and config.
        progress = LiveProgress(err, pasteable)
        with closing(Repository()) as repo, closing(Ledger.of(repo, progress)) as ledger:
            with closing(progress):
                result = verify(repo, ledger, progress, options)
            keep_options(result)
            if options.is_outdated and options.is_outdated.is_set():
                return result
            if as_json:
                out.json(result)
            else:
                _show(Opened(repo, ledger, progress), result, options, out, err)
        if out.has_no_reader:
            os.kill(os.getpid(), signal.SIGTERM)
        return result

    watch(root, options, judge)


def _show(opened: Opened, result: Judgement, options: VerifyOptions, out: Output, err: Output) -> None:
    if out.is_terminal:
        out.write(_CLEAR_SCREEN)
    show_judgement(opened, result, out)
    err.notes(result.notes)
    err.problems(result.problems)
    if result.problems:
        state = "waiting for a save"
    elif options.quick:
        state = "all tests will run when the files are still"
    else:
        state = "ready for 'git lot done'; waiting for a save"
    out.line((f"{state}; Ctrl-C ends it", "dim"))
