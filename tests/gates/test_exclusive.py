import signal

import pytest
from support import Project, script, wait_for


@pytest.mark.slow
@pytest.mark.parametrize("first, second", [("alone", "plain"), ("plain", "alone"), ("alone", "alone")])
def test_an_exclusive_gate_runs_beside_no_gate_of_another_worktree(project, tmp_path, first, second):
    contract = 'gates.plain.run = "./hold.sh"\ngates.alone = { run = "./hold.sh", exclusive = true }'
    hold = f"cd {tmp_path}; mkdir port || exit; until test -e go; do sleep 0.02; done; rmdir port"
    project.publish({".lot/contract.toml": contract, "hold.sh": script(hold)})
    project.git("worktree", "add", "-q", str(tmp_path / "linked"))
    linked = Project(tmp_path / "linked").write({"new": ""})
    holding = project.spawn("verify", "--gate", first)
    wait_for((tmp_path / "port").exists)
    interrupted, waiting = (linked.spawn("verify", "--gate", second) for _ in range(2))
    try:
        notes = [process.stderr.readline() for process in (interrupted, waiting)]
        interrupted.send_signal(signal.SIGINT)
        interrupted.communicate()
    finally:
        (tmp_path / "go").touch()
    assert any(f"waiting for '{first}' in '{project.root}'" in note for note in notes)
    for process in (holding, waiting):
        process.communicate()
        assert process.returncode == 0
