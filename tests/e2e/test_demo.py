"""scripts/demo, as the README has it."""

import re
import signal
from pathlib import Path

from support.process import SOURCE_DIR, Daemon, program, run


def test_the_demo_shows_its_tour_and_leaves_nothing_behind(tmp_path):
    with Daemon([SOURCE_DIR / "scripts/demo", "--keep"], tmp_path / "output") as demo:
        demo.wait_for(lambda: demo.log().count("is process") == 3, "the end of the tour", 300)
        kubeconfig = Path(re.search(r"KUBECONFIG=(\S+)", demo.log())[1])
        played = run([program("kubectl"), f"--kubeconfig={kubeconfig}", f"--cache-dir={tmp_path}",
                      "get", "configmaps", "--output=name"])
        assert "configmap/after-the-crash" in played.stdout
        demo.signal(signal.SIGINT)
        assert demo.wait() == 0, demo.log()
    assert re.search(r"Username +alice", demo.log())
    assert re.search(r"before-the-crash +0 .*\n +after-the-crash +0", demo.log())
    assert not kubeconfig.exists()
    for pid in re.findall(r"is process (\d+)", demo.log()):
        assert not Path(f"/proc/{pid}").exists()
