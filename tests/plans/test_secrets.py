"""No ref that a started lot makes keeps an untracked secret, which `git push --mirror` would publish."""

from plans.planning import CALC_PLAN, route, staged

SECRET = "TOKEN=1\n"


def reachable_paths(project):
    return {line.partition(" ")[2] for line in project.git("rev-list", "--objects", "--all").splitlines()}


def test_start_keeps_protected_files_and_no_secret(project):
    project.publish(CALC_PLAN)
    project.write({".env": SECRET, "tests/.env": "TOKEN=2\n", "tests/test_new.py": "# new\n"})
    project.passes("start")
    assert reachable_paths(project) & {".env", "tests/.env", "tests/test_new.py"} == {"tests/test_new.py"}


def test_next_keeps_no_secret_and_its_trees_survive_git_gc(project):
    stages = 'work = { expect = "green", pass = "done", fail = "mend" }\nmend = { expect = "green", pass = "done" }'
    project.publish(staged(stages) | {".gitignore": ""})
    project.passes("start", "a")
    project.passes("next")
    project.write({".env": SECRET, "b.txt": "work\n"}).stops("secret-file", "verify")
    assert route(project) == ("fail", "secret-file", "mend")
    project.write({".env": None}).git("gc", "-q", "--prune=now")
    project.passes("verify")
    assert route(project) == ("pass", "", "done")
    assert ".env" not in reachable_paths(project)
