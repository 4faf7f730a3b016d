"""`kubefront top` in a terminal, and its bounds."""

import json

from support.backend import TOKEN_USER
from support.monitor import memory
from support.process import run
from support.proxy import binary
from support.rig import PODS
from support.terminal import Terminal


def top(rig, *options):
    return [binary(), "top", "--admin", rig.proxy.admin_address, *options]


def test_keys_pick_sort_and_group(new_rig, tmp_path):
    rig = new_rig()
    with Terminal(tmp_path, top(rig)) as terminal:
        terminal.wait_text("Nobody has called lately.")
        alice, robot = rig.connect(), rig.connect(certificate=None, token="t")
        robot.get("/api")
        rig.wait_count("token_reviews", "named")
        for _ in range(5):
            robot.get("/api")
        rig.hold()
        for _ in range(90):
            alice.start("GET", PODS + "/a", {"user-agent": "editor"})
        robot.start("GET", PODS + "?watch=1", {"user-agent": "controller"})
        terminal.wait_text("100% editor")
        terminal.press("Down")
        terminal.wait_text("% controller")

        terminal.press("s", "s", "s")
        assert terminal.wait_text("[s]ort: watches").splitlines()[3].endswith(TOKEN_USER)
        terminal.press("g")
        assert terminal.wait_text("[g]roup: agent").splitlines()[3].endswith("controller")

        rig.close_clients()
        with rig.proxy.daemon.frozen():
            terminal.wait_text("STALE")
        terminal.press("q")
        assert "kubefront top" not in terminal.wait_text("exit code 0")


def test_names_cannot_steer_the_terminal(new_rig, tmp_path):
    rig = new_rig()
    eve = rig.connect(certificate=rig.pki.ca.client("eve\u009b2J\u202e"))
    eve.get("/apis/x%1b%5b2J/v1/y%0a", {"user-agent": "a\tb\u009b"})
    for options in [], ["-o", "json"], ["--by", "agent"], ["--by", "resource"]:
        assert run(top(rig, *options)).stdout.replace("\n", "").isprintable()
    with Terminal(tmp_path, top(rig)) as terminal:
        terminal.wait_text(r"eve\u009b2J\u202e")
        terminal.press("C-c")
        terminal.wait_text("exit code 0")


def test_passthrough_says_why_it_cannot_tell(new_rig):
    refused = run(top(new_rig({"mode": "passthrough"})), check=False)
    assert refused.returncode == 1 and "mode: terminate" in refused.stderr


def test_callers_without_number_take_bounded_memory(new_rig):
    rig = new_rig(executable=binary("KUBEFRONT_RELEASE"))

    def flood(start):
        """Refused by kubefront itself, so that the scripted backends do not set the pace."""
        client = rig.connect()
        for batch in range(start, start + 10000, 100):
            replies = [client.start("GET", f"/apis/g{n}/v1/{'r' * 200}%zz",
                                    {"user-agent": f"{n}{'a' * 500}"})
                       for n in range(batch, batch + 100)]
            assert {reply.wait_complete().status for reply in replies} == {400}
        return memory(rig.proxy)

    full = flood(0)
    assert flood(10000) - full < 1 << 20
    assert len(json.loads(run(top(rig, "--by", "agent", "-o", "json")).stdout)["callers"]) == 512
