"""A state file of version 1 still holds its rules and drains."""

import shutil
from pathlib import Path

from support.control import command_json, rules
from support.rig import PODS, Rig


def test_its_rules_are_in_force_and_can_be_removed(tmp_path):
    state = shutil.copytree(Path(__file__).parent / "state-v1", tmp_path / "state")
    with Rig(tmp_path, {"state_dir": state}) as rig:
        assert [(rule["action"], rule["selectors"]) for rule in rules(rig.proxy)] == [
            ("block", "--user alice --user 'o'\\''neil *'"),
            ("throttle 0.5/s and 2 at once per user",
             f"--group batch --certificate {'ab' * 32} --address 10.0.0.0/8 --agent 'curl/*' "
             "--verb list --api-group core --resource pods --namespace a --path '/api*'")]
        assert [drain["address"] for drain in rig.proxy.status()["drains"]] == ["127.0.0.2:1"]
        assert rig.connect().get(PODS).status == 403
        assert command_json(rig.proxy, "unblock", "--user=alice", "--user=o'neil *")["changed"]
        assert rig.connect().get(PODS).status == 200
