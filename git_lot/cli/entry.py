"""Where every installed command starts. It loads only what that command needs."""

import gc
import os
import signal
import sys

_TAKE_SNAPSHOTS = ("verify", "done", "status", "snapshot", "revise", "start", "next", "doctor", "run")


def main() -> None:
    args = sys.argv[1:]
    _reset_signals()
    _open_standard_streams()
    # Start-up makes many objects and no garbage; a command's whole life is short.
    gc.set_threshold(200_000)
    if os.environ.get("GIT_LOT_TRACE", "").lower() not in ("", "0", "false", "no", "off"):
        from git_lot.cli.output import print_trace
        from git_lot.repo.tracing import listen

        listen(print_trace)
    if args[:2] == ["hook", "stop"] and not {"-h", "--help"} & set(args):
        from git_lot.cli.stop import answer_stop_event

        status = answer_stop_event(nudges="--nudge" in args)
    else:
        from git_lot.repo import scanner

        if args and args[0] in _TAKE_SNAPSHOTS:
            scanner.fork()
        from git_lot.cli.output import exit_status

        status = exit_status(_invoke(args))
        scanner.dismiss()
    # Everything is closed by now, and tearing the interpreter down costs a tenth of a small run.
    os._exit(status)


def _invoke(args: list[str]) -> int:
    """Run the command, and return its exit status.

    A plain `verify` does without the parser, which takes an eighth of a small run to load.
    """
    if not (args[:1] == ["verify"] and {"--quick", "--json"}.issuperset(args[1:])):
        from git_lot.cli.app import invoke

        return invoke(args)
    from git_lot.cli.run import run
    from git_lot.cli.views import show_judgement
    from git_lot.commands.verify import VerifyOptions, verify
    from git_lot.rules.results import Judgement

    options = VerifyOptions(quick="--quick" in args)
    return run("--json" in args, lambda context: verify(context, options), show_judgement, Judgement)


def _reset_signals() -> None:
    # With SIGCHLD ignored, the system throws exit statuses away, and every child seems to succeed.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # Until a command has set its own handlers, an interrupt ends it without a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def _open_standard_streams() -> None:
    """Put the null device in place of a closed stream, whose number the next lock or pipe would take."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r"))
