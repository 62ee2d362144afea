"""Which host gets which token, and the calls to GitHub, made to a stand-in on loopback."""

import os

import pytest
from landing.releasing import plain_on, refs, tip
from landing.stand_in import ROOT, TOKEN, stand_in
from support import gated, script

from git_lot.judging.target import Target
from git_lot.landing.forges import client, logins
from git_lot.landing.forges.address import Address, Login, parse_address
from git_lot.landing.forges.forge import MergeRules
from git_lot.landing.forges.gitea import Gitea
from git_lot.landing.forges.github import GitHub, api_of
from git_lot.landing.merge_queue import lock as merge_lock
from git_lot.landing.summary import with_summary
from git_lot.repo.repository import Repository
from git_lot.rules.problems import LotError
from git_lot.rules.progress import Progress
from git_lot.rules.tokens import GITEA_TOKENS

HEAD = "1" * 40


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("git@github.com:o/r.git", Address("https://github.com", "o", "r")),
        ("ssh://git@ssh.github.com:443/o/r", Address("https://github.com", "o", "r")),
        ("https://u:secret@Forge.test:8443/git/o/r.git/", Address("https://forge.test:8443/git", "o", "r")),
        ("https://github.com@forge.test/o/.r", Address("https://forge.test", "o", ".r")),
        ("ssh://git@forge.test:2222/o/r.git", Address("https://forge.test", "o", "r", is_ssh=True)),
        ("forge.test:/srv/git/r.git", None),
        ("https://forge.test/r.git", None),
        ("https://forge.test/o/..", None),
        ("https://forge.test\\.gh.test/o/r", None),
        ("file:///o/r", None),
        ("../o/r", None),
    ],
)
def test_a_remotes_url_names_its_forge(url, address):
    assert parse_address(url) == address


@pytest.mark.parametrize(
    ("url", "variables", "found"),
    [
        ("git@github.com:o/r", {"GITHUB_TOKEN": "a", "GITEA_TOKEN": "b"}, [("https://github.com", "a")]),
        ("git@github.com:o/r", {"GH_TOKEN": "a", "GITHUB_SERVER_URL": "https://forge.test"}, []),
        ("https://forge.test/o/r", {"GH_TOKEN": "a", "GH_ENTERPRISE_TOKEN": "b"}, []),
        ("https://forge.test/o/r", {"GITEA_TOKEN": "a", "GITEA_SERVER_URL": "https://forge.test:3000"}, []),
        (
            "https://forge.test/o/r",
            {"GITEA_TOKEN": "a\n", "GITEA_SERVER_URL": "http://forge.test/"},
            [("https://forge.test", "a")],
        ),
        (
            "git@forge.test:o/r",
            {"FORGEJO_TOKEN": "a", "FORGEJO_SERVER_URL": "https://forge.test:3000/git"},
            [("https://forge.test:3000/git", "a")],
        ),
        ("https://gh.test/o/r", {"GH_ENTERPRISE_TOKEN": "a"}, [("https://gh.test", "logged-in")]),
        ("https://gh.test/~someone/o/r", {}, []),
        ("https://pages.github.com/o/r", {}, []),
        ("https://forge.test/o/r", {"GITEA_TOKEN": "a", "GITEA_SERVER_TOKEN": "b", "FORGEJO_TOKEN": "c"}, []),
        ("git@forge.test:o/r", {"FORGEJO_TOKEN": "a", "GITEA_SERVER_URL": "https://forge.test"}, []),
        (
            "http://forge.test/o/r",
            {"GITEA_TOKEN": "a", "GITEA_SERVER_URL": "https://forge.test"},
            [("https://forge.test", "a")],
        ),
    ],
)
def test_a_token_is_meant_for_one_host(monkeypatch, home, url, variables, found):
    gh = 'case "$4" in gh.test | *.github.com) echo "${GH_ENTERPRISE_TOKEN:-logged-in}" ;; esac'
    (home / "gh").write_text(script(gh))
    (home / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", str(home), prepend=os.pathsep)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert [(login.site, login.token) for login in logins._logins(parse_address(url))] == found


def pull(number, owner="o"):
    def branch(ref, login):
        return {"ref": ref, "sha": HEAD, "repo": {"id": len(login), "owner": {"login": login}}}

    sides = {"head": branch("topic", owner), "base": branch("main", "o"), "user": {"login": "author"}}
    return {"number": number, "title": "T", "state": "open", "html_url": "", "body": None, **sides}


def review(login, state, commit=HEAD):
    return {"id": 1, "user": login and {"login": login}, "state": state, "commit_id": commit}


def test_github_is_read_page_by_page_and_merges_only_the_head(server):
    more = {"Link": f'<{server.address.site}/elsewhere?page=2>; rel="next"'}
    earlier = [review("changed", "APPROVED"), review("stale", "APPROVED", None), review(None, "APPROVED")]
    later = [review(login, "APPROVED") for login in ("writer", "reader", "author", "gone")]
    later += [review("changed", "CHANGES_REQUESTED"), review("writer", "COMMENTED")]
    server.answers = {
        ("GET", "/pulls", 1): (200, [pull(2, "fork")], more),
        ("GET", "/pulls", 2): (200, [pull(1)], {}),
        ("GET", "/pulls/1/reviews", 1): (200, earlier, more),
        ("GET", "/pulls/1/reviews", 2): (200, later, {}),
        ("GET", "/collaborators/reader/permission", 1): (200, {"permission": "read"}, {}),
        ("PUT", "/pulls/1/merge", 1): (200, {"merged": True}, {}),
    }
    for login in ("changed", "stale", "writer", "author"):
        server.answers["GET", f"/collaborators/{login}/permission", 1] = (200, {"permission": "write"}, {})
    forge = logins.connect(server.address)
    assert isinstance(forge, GitHub)
    sources = [server.address, Address(server.address.site, "Fork", "r")]
    assert [forge.find_pull("main", source, "topic").number for source in sources] == [1, 2]
    own = forge.open_pulls()[0]
    approvals, objectors = forge.opinions(own)
    approved = {login: review.commit_id for login, review in approvals.items()}
    assert (approved, objectors) == ({"writer": HEAD, "stale": None}, ["changed"])
    forge.merge(own, "squash", "Title", "Text")
    fields = {"sha": HEAD, "merge_method": "squash", "commit_title": "Title", "commit_message": "Text"}
    assert server.requests[-1] == ("PUT", f"{ROOT}/pulls/1/merge", {}, fields, f"token {TOKEN}")
    assert api_of("https://github.com") == "https://api.github.com"


@pytest.mark.parametrize(
    ("status", "content", "headers", "said"),
    [
        (
            403,
            {"message": "API rate limit"},
            {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1"},
            "again after",
        ),
        (429, {"message": "Slow down"}, {"retry-after": "30"}, "again in 30 seconds"),
        (401, {"message": f"Bad credentials {TOKEN}"}, {}, "the token in GH_ENTERPRISE_TOKEN"),
        (
            422,
            {"message": "Validation Failed", "errors": [{"message": "No commits"}]},
            {},
            "Failed; No commits",
        ),
        (
            403,
            {"message": "Resource not accessible by integration"},
            {"X-Accepted-GitHub-Permissions": "pull_requests=write"},
            "the permission pull_requests=write",
        ),
        (
            403,
            {"message": "No stacks"},
            {"X-Accepted-GitHub-Permissions": "contents=write"},
            "as the forge says",
        ),
        (307, {}, {"Location": "/moved"}, "git remote set-url"),
        (301, {}, {"Location": "http://localhost:{port}/moved"}, "redirected from host"),
        (502, "<html>", {}, "answered 502"),
        (201, [], {}, "can't be read"),
    ],
)
def test_githubs_errors_are_named_and_no_write_is_repeated(server, status, content, headers, said):
    server.answers["POST", "/pulls", 1] = (status, content, headers)
    with pytest.raises(LotError) as raised:
        logins.connect(server.address).create_pull("main", server.address, "topic", "Title", "")
    shown = f"{raised.value} {raised.value.hint}"
    assert (raised.value.code, said in shown, TOKEN in shown) == ("forge-failed", True, False), shown
    assert [request[0] for request in server.requests] == ["GET", "POST"]


@pytest.mark.parametrize(
    ("forge", "api", "styles"), [(GitHub, "", {"squash", "rebase"}), (Gitea, "/api/v1/repos/o/r", {"squash"})]
)
def test_only_github_is_taken_to_allow_a_merge_style_that_it_does_not_list(server, forge, api, styles):
    settings = {"allow_squash_merge": True, "allow_merge_commit": False, "allow_merge_commits": False}
    server.answers["GET", api, 1] = (200, settings, {})
    server.answers["GET", f"{api}/branches/main", 1] = (200, {}, {})
    assert forge(server.address, Login(server.address.site, TOKEN, "a login")).rules("main").styles == styles


def test_githubs_rulesets_add_to_the_branchs_protection(server):
    required = {"required_status_checks": [{"context": "lint"}], "strict_required_status_checks_policy": True}
    reviews = {"allowed_merge_methods": ["merge", "rebase"], "required_approving_review_count": 2}
    rules = [
        {"type": "pull_request", "parameters": reviews},
        {"type": "required_status_checks", "parameters": required},
        {"type": "required_linear_history"},
        {"type": "merge_queue", "parameters": {"merge_method": "SQUASH"}},
    ]
    protection = {"required_status_checks": {"contexts": ["ci"]}}
    runs = [{"name": "ci", "conclusion": None}, {"name": "ci", "conclusion": "failure"}]
    server.answers = {
        ("GET", "", 1): (200, {}, {}),
        ("GET", "/branches/main", 1): (200, {"protected": True, "protection": protection}, {}),
        ("GET", "/rules/branches/main", 1): (200, rules, {}),
        ("GET", f"/commits/{HEAD}/check-runs", 1): (200, {"check_runs": runs}, {}),
    }
    forge = logins.connect(server.address)
    refusal = "'main' takes merges only from GitHub's own queue"
    assert forge.rules("main") == MergeRules({"rebase"}, ["ci", "lint"], 2, True, True, refusal)
    assert (forge.other_checks(HEAD)["ci"].state, forge.other_checks("2" * 40)) == ("pending", None)


def test_a_fork_of_the_same_owner_is_named_and_told_from_the_repository(server):
    fork, from_fork = Address(server.address.site, "o", "fork"), pull(2)
    from_fork["head"]["repo"] |= {"id": 7, "name": "fork"}
    server.answers["GET", "/pulls", 1] = (200, [pull(1), from_fork], {})
    server.answers["POST", "/pulls", 1] = (201, from_fork, {})
    forge = logins.connect(server.address)
    assert [forge.find_pull("other", source, "topic").number for source in (server.address, fork)] == [1, 2]
    forge.create_pull("main", fork, "topic", "Title", "")
    assert server.requests[-1][3].items() >= {"head": "o:topic", "head_repo": "o/fork"}.items()


def test_a_gitea_token_goes_to_no_other_kind_of_server(server, monkeypatch):
    monkeypatch.delenv("GH_ENTERPRISE_TOKEN")
    monkeypatch.setenv("GITEA_TOKEN", TOKEN)
    assert logins.connect(server.address) is None
    monkeypatch.setenv("GITEA_SERVER_URL", server.address.site)
    assert logins.connect(server.address) is None
    assert [request[-1] for request in server.requests] == [None, None]


@pytest.mark.parametrize(("name", "site_variable"), GITEA_TOKENS.items())
def test_a_gitea_token_is_withheld_until_its_server_is_named(server, monkeypatch, name, site_variable):
    server.answers["GET", "/api/v1/version", 1] = (200, {"version": "1.25.5"}, {})
    server.answers["GET", "/api/v1/repos/o/r/pulls", 1] = (200, [], {})
    monkeypatch.delenv("GH_ENTERPRISE_TOKEN")
    monkeypatch.setenv(name, TOKEN)
    with pytest.raises(LotError) as raised:
        logins.connect(server.address)
    assert raised.value.hint.endswith(f": export {site_variable}={server.address.site}")
    monkeypatch.setenv(site_variable, "http://127.0.0.1")
    assert logins.connect(server.address) is None
    assert [request[-1] for request in server.requests] == [None]
    monkeypatch.setenv(site_variable, server.address.site)
    logins.connect(server.address).open_pulls()
    assert server.requests[-1][-1] == f"token {TOKEN}"


@pytest.mark.parametrize("forge", [GitHub, Gitea])
@pytest.mark.parametrize("host", ["forge.test", "localhost.forge.test", "127.0.0.1.forge.test", "192.0.2.1"])
def test_plain_http_carries_a_token_only_to_loopback(forge, host):
    # Making the client sends nothing.
    site = f"http://{host}:8080"
    with pytest.raises(LotError, match="plain HTTP") as raised:
        forge(Address(site, "o", "r"), Login(site, TOKEN, "a login"))
    assert raised.value.hint.endswith(f"ssh -fN -L 3000:localhost:8080 {host}")


def test_no_proxy_sees_a_token_in_plain_http(server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.address.site)
    monkeypatch.setenv("no_proxy", "forge.test")
    with pytest.raises(LotError, match="through a proxy") as raised:
        logins.connect(server.address)
    assert raised.value.hint.endswith('export no_proxy="127.0.0.1,$no_proxy"')
    monkeypatch.setenv("no_proxy", "127.0.0.1,forge.test")
    assert logins.connect(server.address)
    assert [request[-1] for request in server.requests] == [None, None]


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_redirect_leads_a_token_to_no_other_server(server, status, host):
    with stand_in() as other:
        moved = {"Location": f"http://{host}:{other.server_port}/moved"}
        server.answers["GET", "/pulls/1", 1] = (status, {}, moved)
        with pytest.raises(LotError):
            logins.connect(server.address).pull(1)
    assert other.requests == []


def test_a_token_without_the_extra_says_how_to_install_it(server, monkeypatch):
    monkeypatch.setattr(client, "find_spec", lambda _: None)
    with pytest.raises(LotError) as raised:
        logins.connect(server.address)
    assert (raised.value.code, "[forge]" in raised.value.hint) == ("extra-missing", True)


def test_a_summary_that_lost_its_end_takes_no_text_with_it():
    description = with_summary("", "old").replace("<!-- git-lot: end -->", "Mine")
    assert with_summary(with_summary(description, "new"), "newer") == with_summary(description, "newer")


def test_no_gate_gets_a_token_or_a_copy_of_one(project):
    project.publish(gated(f"! env | grep {TOKEN} && test $OTHER_TOKEN", gate='env = ["GITEA_TOKEN"]'))
    project.git("config", "--global", "lot.env", "OTHER_*")
    plain_on(project, "topic", {"b": ""})
    tokens = {"GITEA_TOKEN": TOKEN, "OTHER_URL": f"https://{TOKEN}@forge.test", "OTHER_TOKEN": "own"}
    project.passes("land", "--review", env=os.environ | tokens)


@pytest.mark.slow
@pytest.mark.parametrize("hidden", ["refs/notes", "refs/lots"])
def test_the_lock_of_a_dead_pass_is_waited_out(project, base, monkeypatch, hidden):
    project.remote.git("config", "receive.hideRefs", hidden)
    repo, target = Repository(project.root), Target("origin", "main")
    monkeypatch.setattr(merge_lock, "LEASE", 0.5)
    with pytest.raises(KeyboardInterrupt), merge_lock.turn_to_merge(repo, Progress(), target, base):
        raise KeyboardInterrupt
    left = refs(project.remote)
    assert "merging/" in left
    with merge_lock.turn_to_merge(repo, Progress(), target, base) as is_ours:
        assert (is_ours, refs(project.remote) != left) == (True, True)
    assert "merging/" not in refs(project.remote)
    with pytest.raises(ValueError, match="refused"), merge_lock.turn_to_merge(repo, Progress(), target, base):
        raise ValueError("refused")
    assert "merging/" not in refs(project.remote)
    with pytest.raises(KeyboardInterrupt), merge_lock.turn_to_merge(repo, Progress(), target, base):
        raise KeyboardInterrupt
    merge_lock.remove_old_locks(repo, target, base)
    assert "merging/" in refs(project.remote)
    merge_lock.remove_old_locks(repo, target, project.publish({"b": ""}))
    assert "merging/" not in refs(project.remote)
    with merge_lock.turn_to_merge(repo, Progress(), target, base) as is_ours:
        assert (is_ours, tip(project.remote) != base) == (False, True)
    repo.close()
