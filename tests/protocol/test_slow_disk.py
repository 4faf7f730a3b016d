"""A disk that stalls holds up the command that waits for it, and nothing else."""

from concurrent.futures import ThreadPoolExecutor

from support.control import command, command_json, rules
from support.proxy import binary
from support.rig import PODS


def test_a_block_is_in_force_and_others_are_served_while_it_is_being_saved(new_rig, tmp_path):
    stalled, state = tmp_path / "stalled", tmp_path / "state"
    rig = new_rig({"state_dir": state}, executable=binary("KUBEFRONT_RELEASE"), env={
        "LD_PRELOAD": str(binary().parent / "tests" / "libslow_disk.so"),
        "DISK_IS_STALLED": str(stalled)})
    stalled.touch()
    with ThreadPoolExecutor() as pool:
        try:
            blocks = [pool.submit(command_json, rig.proxy, "block", "--user", user)
                      for user in ("alice", "carol")]
            rig.wait(lambda: len(rules(rig.proxy)) == 2, "both rules")
            rig.wait(lambda: rig.connect().get(PODS).status == 403, "the block")
            assert rig.connect(certificate=rig.pki.ca.client("bob")).get(PODS).status == 200
            rig.wait_probes(rig.backends[0])
            assert command(rig.proxy, "status").returncode == 0
            assert not any(block.done() for block in blocks)
        finally:
            stalled.unlink()
        assert [block.result()["saved"] for block in blocks] == [True, True]
    assert all(user in (state / "state.json").read_text() for user in ("alice", "carol"))
