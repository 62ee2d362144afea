"""The queue with the answers that GitHub documents, from a stand-in over a real remote."""

import pytest
from landing.releasing import files_in, plain_on, refs, states, tip

pytestmark = pytest.mark.slow


class Hub:
    """Two approved and labelled pull requests. `refusals` has the answers to the first one's merges."""

    def __init__(self, server, project):
        self.server, self.remote, self.refusals, self.pulls = server, project.remote, [], {}
        url = f"{server.address.site}/o/r"
        project.git("config", f"url.{self.remote.root}.insteadOf", url)
        project.git("config", "remote.origin.url", url)
        self.set("GET", "", lambda _: {})
        self.set("GET", "/collaborators/writer/permission", lambda _: {"permission": "write"})
        self.set("GET", "/pulls", lambda _: self.listed())
        for number in (1, 2):
            self.add(number, plain_on(project, f"pr{number}", {f"file{number}": ""}))
        project.git("push", "-q", "origin", "pr1", "pr2")

    def set(self, verb, path, content):
        self.server.answers[verb, path, 1] = lambda body: (200, content(body), {})

    def add(self, number, head):
        self.pulls[number], comments, statuses = {"state": "open"}, [], []
        review = {"id": 1, "state": "APPROVED", "user": {"login": "writer"}, "commit_id": head}
        self.set("GET", f"/pulls/{number}", lambda _: self.shown(number))
        self.set("GET", f"/pulls/{number}/reviews", lambda _: [review])
        self.set("GET", f"/issues/{number}/comments", lambda _: comments)
        self.set(
            "POST", f"/issues/{number}/comments", lambda body: comments.append(body | {"id": 1}) or {"id": 1}
        )
        self.set("GET", f"/commits/{head}/status", lambda _: {"statuses": statuses[-1:]})
        self.set("POST", f"/statuses/{head}", statuses.append)
        self.server.answers["PUT", f"/pulls/{number}/merge", 1] = lambda body: self.merge(number, body)

    def listed(self):
        """GitHub's list lacks `mergeable_state`."""
        pulls = [self.shown(number) | {"mergeable_state": None} for number in self.pulls]
        return [pull for pull in pulls if pull["state"] == "open"]

    def shown(self, number):
        head, base = ({"ref": ref, "sha": tip(self.remote, ref)} for ref in (f"pr{number}", "main"))
        fields = {"number": number, "title": "T", "html_url": "", "labels": [{"id": 1, "name": "land"}]}
        return fields | {"head": head, "base": base} | self.pulls[number]

    def merge(self, number, body):
        if number == 1 and self.refusals:
            status, message = self.refusals.pop(0)
            return status, {"message": message}, {}
        tree = self.remote.git("merge-tree", "--write-tree", "main", body["sha"])
        commit = self.remote.git("commit-tree", tree, "-p", "main", "-m", body["commit_title"])
        self.remote.git("update-ref", "refs/heads/main", commit)
        self.pulls[number] |= {"state": "closed", "merged_at": "2027-01-01T00:00:00Z"}
        return 200, {}, {}

    def sent(self, verb, end):
        return [body for method, path, _, body, _ in self.server.requests if method == verb and end in path]


@pytest.fixture
def hub(server, project, base):
    return Hub(server, project)


@pytest.mark.parametrize("status", [403, 405, 500])
def test_a_refusal_is_told_once_blames_no_token_and_stops_no_other(hub, project, status):
    hub.refusals = [(status, "Not by this endpoint")] * 2
    answer = project.stops("push-rejected", "land", "--queue")
    assert (states(answer), files_in(hub.remote)) == (["failed", "landed"], {"file2"})
    assert ("token" in answer["problems"][0]["hint"], "merging/" in refs(hub.remote)) == (False, False)
    posted = hub.sent("POST", "")
    project.stops("push-rejected", "land", "--queue")
    assert (hub.sent("POST", ""), len(hub.sent("POST", "/comments"))) == (posted, 1)
    assert states(project.passes("land", "--queue")) == ["landed"]


def test_the_limit_of_statuses_stops_no_merge(hub, project):
    hub.server.answers["POST", f"/statuses/{tip(project, 'pr1')}", 1] = (422, {"message": "Too many"}, {})
    assert states(project.stops("forge-failed", "land", "--queue")) == ["landed", "landed"]
    (comment,) = hub.sent("POST", "/comments")
    assert "Too many" in comment["body"]


def test_a_method_that_a_hidden_rule_forbids_gives_way_to_the_next(hub, project):
    hub.refusals = [(405, "Squash merges are not allowed on this repository.")]
    project.passes("land", "--queue")
    assert [body["merge_method"] for body in hub.sent("PUT", "/merge")] == ["squash", "merge", "merge"]


def test_a_pending_check_that_only_the_refusal_shows_is_no_failure(hub, project):
    hub.refusals = [(405, 'Required status check "ci" is in progress.')]
    assert states(project.passes("land", "--queue")) == ["landed"]
    last = hub.sent("POST", f"/statuses/{tip(project, 'pr1')}")[-1]
    assert (last["state"], '"ci"' in last["description"], hub.sent("POST", "/comments")) == (
        "pending",
        True,
        [],
    )


def test_no_gate_runs_for_what_is_blocked_and_one_that_is_behind_is_updated(hub, project):
    hub.pulls[1]["mergeable_state"], hub.pulls[2]["mergeable_state"] = "blocked", "behind"
    project.git("switch", "-q", "--detach", "origin/main")
    moved = project.publish({"b": ""})
    answer = project.lot("land", "--queue")
    assert ([item["pull_request"] for item in answer["landings"]], len(answer.ran)) == ([2], 1)
    posted = hub.sent("POST", "")
    assert (project.passes("land", "--queue")["gates"], hub.sent("POST", "")) == ([], posted)
    assert (tip(hub.remote, "pr2^2"), files_in(hub.remote)) == (moved, {"b", "file2"})
