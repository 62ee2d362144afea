"""The programs whose use of the tree we can observe.

Access times show what any program has read, but not that it asked for a file's size or time. So a run's reads
are known only if each of its programs never asks, tells us when it does, or asks in a way that we can bound.
"""

import re

# They neither go by a file's size or time, nor start a program of the caller's choice. Not `cp`, which can
# share a file's blocks without reading them, nor `cmp`, `diff` or `wc`, which may stop at its size.
_PLAIN = """
    [ arch base64 basename cat chmod clear comm cut date dirname echo egrep expr false fgrep getconf grep head
    hostname id jq kill ldconfig ldd less ln locale lsb_release md5sum mkdir mktemp mv nproc paste printenv
    printf ps pwd readlink realpath rm rmdir sed seq sha1sum sha256sum shasum sleep sort stty sw_vers sysctl
    tail tee test touch tput tr true tty uname uniq which whoami xcode-select yes
"""
# They read every file that they go by. What git was asked is known from its trace.
_READERS = "git git-lfs ruff esbuild shellcheck shfmt gofmt"
SHELLS = frozenset(["sh", "bash", "dash"])
STARTERS = frozenset("env xargs timeout nice nohup awk gawk mawk find uv pyenv".split())
HOOKED = frozenset(["python", "node"])
# Each leaves a trace of its own.
_FOLLOWED = "python node go"
# They are there to call a server, and no hook can follow them.
_CLIENTS = "curl wget nc ncat ssh scp psql mysql mariadb redis-cli mongosh docker podman kubectl"
# Of the languages in which no hook sees a connection.
UNHOOKED_SUFFIXES = ".go .rs .java .kt .groovy .scala .rb .php .c .cc .cpp".split()

PLAIN, CLIENTS = frozenset(_PLAIN.split()), frozenset(_CLIENTS.split())
# Without one of these a gate is a script, which is often there for what it does besides reading the tree.
TOOLS = frozenset(f"{_READERS} {_FOLLOWED}".split()) - {"git", "git-lfs"}
NEED_NO_HOOK = PLAIN | {"git", "esbuild"}  # so they may run without the gate's variables
KNOWN = PLAIN | SHELLS | STARTERS | TOOLS | {"git", "git-lfs"}


def program_name(path: str) -> str:
    """Return the name that all versions of a program share, such as `python` for `/usr/bin/python3.12`."""
    name = re.sub(r"^(python|pypy)[\d.t]*$", "python", path.rpartition("/")[2])
    return "node" if name == "nodejs" else name
