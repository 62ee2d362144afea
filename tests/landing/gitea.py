"""A real Gitea on loopback, and a repository on it with a protected main."""

import base64
import json
import os
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path

from landing.releasing import plain_on
from support import ROOT, wait_for

PASSWORD = "not-a-secret-1"
# The owner, an author and a reviewer who may write, and a stranger who may only read.
USERS = ("owner", "author", "reviewer", "stranger")
STYLES = {
    "squash": "allow_squash_merge",
    "merge": "allow_merge_commits",
    "rebase": "allow_rebase",
    "rebase-merge": "allow_rebase_explicit",
    "fast-forward-only": "allow_fast_forward_only_merge",
}
SETTINGS = """\
RUN_USER = {user}
WORK_PATH = {place}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
LFS_START_SERVER = true
OFFLINE_MODE = true
[repository]
ALLOW_FORK_INTO_SAME_OWNER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[api]
; So that every list has several pages.
MAX_RESPONSE_ITEMS = 2
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
"""


class Gitea:
    def __init__(self, url):
        self.url, self.tokens, self.repositories = url, {}, 0

    def call(self, user, verb, path, **body):
        login = base64.b64encode(f"{user}:{PASSWORD}".encode()).decode()
        headers = {"Content-Type": "application/json", "Authorization": f"Basic {login}"}
        data = None if verb == "GET" else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/api/v1{path}", data, headers, method=verb)
        return json.loads(self.page(request) or "null")

    def page(self, request):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.read().decode()

    def is_up(self):
        with suppress(urllib.error.URLError, ConnectionError):
            return self.call("owner", "GET", "/version")


@contextmanager
def running_gitea():
    # Gitea does not run as root.
    user = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
    with tempfile.TemporaryDirectory(prefix="gitea-") as place, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        settings = Path(place, "app.ini")
        settings.write_text(SETTINGS.format(user=user.pw_name, place=place, port=port))
        program = [shutil.copy(ROOT / ".tools/gitea/bin/gitea", place), "--config", settings]
        for path in (place, settings):
            os.chown(path, user.pw_uid, -1)
        env = {"PATH": os.defpath + ":/usr/local/bin", "HOME": place, "USER": user.pw_name}
        options = {"cwd": place, "env": env, "user": user.pw_uid}
        subprocess.run([*program, "migrate"], check=True, **options)
        admin = ["--admin", "--username=owner", f"--password={PASSWORD}", "--email=owner@example.invalid"]
        subprocess.run([*program, "admin", "user", "create", *admin], check=True, **options)
        with subprocess.Popen([*program, "web"], **options) as server:
            try:
                gitea = Gitea(f"http://127.0.0.1:{port}")
                wait_for(gitea.is_up, 60)
                _add_users(gitea)
                yield gitea
            finally:
                server.kill()


def _add_users(gitea):
    for name in USERS[1:]:
        account = {"username": name, "email": f"{name}@example.invalid", "password": PASSWORD}
        gitea.call("owner", "POST", "/admin/users", **account, must_change_password=False)
    for name in USERS:
        scopes = ["write:repository", "write:issue"]
        gitea.tokens[name] = gitea.call(name, "POST", f"/users/{name}/tokens", name="test", scopes=scopes)[
            "sha1"
        ]


class Hosted:
    """A repository of `owner`, whose main takes only approved pull requests. `project` is the author's clone."""

    def __init__(self, gitea, project, files):
        gitea.repositories += 1
        self.gitea, self.project, self.name = gitea, project, f"project-{gitea.repositories}"
        self.url = f"{gitea.url}/owner/{self.name}.git"
        gitea.call("owner", "POST", "/user/repos", name=self.name, default_branch="main")
        for user in ("author", "reviewer"):
            self.call("PUT", f"/collaborators/{user}", permission="write")
        self.log_git_in("author")
        project.git("remote", "add", "origin", self.url)
        self.base = project.publish(files)
        wait_for(lambda: not self.call("GET", "")["empty"])
        self.call("POST", "/branch_protections", rule_name="main", required_approvals=1)
        self.label = self.call("POST", "/labels", name="land", color="#00aa00")["id"]

    def call(self, verb, path, user="owner", **body):
        return self.gitea.call(user, verb, f"/repos/owner/{self.name}{path}", **body)

    def log_git_in(self, user):
        self.project.git("config", "--global", "credential.helper", "store")
        login = self.gitea.url.replace("//", f"//{user}:{self.gitea.tokens[user]}@")
        (Path.home() / ".git-credentials").write_text(f"{login}\n")

    def env(self, user):
        return os.environ | {"GITEA_TOKEN": self.gitea.tokens[user], "GITEA_SERVER_URL": self.gitea.url}

    def pull(self, number):
        return self.call("GET", f"/pulls/{number}")

    def comments(self, number):
        return [comment["body"] for comment in self.call("GET", f"/issues/{number}/comments")]

    def status(self, commit):
        return [
            (item["context"], item["status"])
            for item in self.call("GET", f"/commits/{commit}/status")["statuses"] or ()
        ]

    def queue_says(self, number):
        """The text of the queue's status on its head."""
        listed = self.call("GET", f"/commits/{self.pull(number)['head']['sha']}/status")["statuses"] or ()
        return "".join(item["description"] for item in listed if item["context"] == "git-lot/queue")

    def statuses_posted(self, number):
        return self.all_of(f"/statuses/{self.pull(number)['head']['sha']}?")

    def open_numbers(self):
        return [item["number"] for item in self.all_of("/issues?type=pulls&state=open")]

    def all_of(self, path):
        pages = takewhile(bool, (self.call("GET", f"{path}&page={page}") for page in count(1)))
        return [item for page in pages for item in page]

    def check(self, number, state):
        """Another CI reports on its head."""
        self.call("POST", f"/statuses/{self.pull(number)['head']['sha']}", context="ci", state=state)

    def allow(self, style):
        settings = {setting: name == style for name, setting in STYLES.items()}
        self.call("PATCH", "", has_pull_requests=True, default_merge_style=style, **settings)

    def protect(self, checks=(), **settings):
        required = {"enable_status_check": bool(checks), "status_check_contexts": list(checks)}
        self.call("PATCH", "/branch_protections/main", **required, **settings)

    def route_through(self, url, machine):
        """Have the clone reach the forge at another address. Gives its queue's environment."""
        login = url.replace("//", f"//owner:{self.gitea.tokens['owner']}@")
        machine.git("remote", "set-url", "origin", self.url.replace(self.gitea.url, login))
        machine.git("config", "credential.helper", "")
        return self.env("owner") | {"GITEA_SERVER_URL": url}

    def open(self, head, user="author", base="main", title=None):
        return self.call("POST", "/pulls", user, base=base, head=head, title=title or head)["number"]

    def offer(self, branch, files=None, start="origin/main", title=None):
        """Push the branch, made of these files if any are given, and put it in the queue."""
        if files:
            plain_on(self.project, branch, files, start)
        self.project.git("push", "-q", "origin", branch)
        return self.enqueue(self.open(branch, title=title))

    def approve(self, number, user="reviewer", event="APPROVED"):
        head = self.pull(number)["head"]["sha"]
        self.call("POST", f"/pulls/{number}/reviews", user, event=event, body="Read", commit_id=head)

    def enqueue(self, number, approver="reviewer"):
        self.approve(number, approver)
        self.call("POST", f"/issues/{number}/labels", labels=[self.label])
        return number


def impatient_queue(machine, *args, env):
    """Start `land --queue` with a lock that lasts 12 seconds, so that tests need not wait a minute."""
    code = "from git_lot.landing.merge_queue import lock; lock.LEASE = 12; from git_lot.cli.entry import main; main()"
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    argv = [sys.executable, "-c", code, "land", "--queue", *args]
    return subprocess.Popen(argv, cwd=machine.root, env=env, text=True, **pipes)
