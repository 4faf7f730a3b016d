"""The apiservers move to the next minor release, one at a time, as docs/maintenance.md says.

scripts/test-versions runs this, with the newer release's folder in $KUBEFRONT_NEXT_KUBERNETES.
"""

import contextlib
import json
import os
from pathlib import Path

import pytest

from support import faults
from support.cluster import Cluster
from support.controllers import Controllers
from support.process import run
from support.proxy import Proxy, binary, front
from support.workload import Traffic


def version_skew(proxy: Proxy) -> list[str]:
    done = run([binary(), "doctor", "--config", proxy.config_path, "-o", "json"])
    return [each["status"] for each in json.loads(done.stdout)["findings"]
            if each["check"] == "version_skew" and each["status"] != "ok"]


@pytest.mark.parametrize("drain", [True, False])
def test_no_client_notices(tmp_path: Path, drain: bool) -> None:
    newer = Path(os.environ["KUBEFRONT_NEXT_KUBERNETES"]) / "kube-apiserver"
    with contextlib.ExitStack() as running:
        cluster = running.enter_context(Cluster(tmp_path, audit=True))
        proxy = running.enter_context(front(cluster))
        proxy.wait_state("ready")
        maps, watches = running.enter_context(faults.watched(cluster, proxy.address))
        controllers = running.enter_context(Controllers(cluster, proxy.address))
        holders = controllers.holders()
        maps.changes.append(("ADDED", "kube-root-ca.crt"))  # the controller manager's work
        assert maps.intact(watches) == faults.WATCHES
        with Traffic(cluster, proxy.address) as traffic:
            for n, apiserver in enumerate(cluster.apiservers):
                maps.apiserver = cluster.apiservers[n - 1]
                traffic.carry_on()
                if drain:
                    run([binary(), "drain", apiserver.address, "--admin", proxy.admin_address])
                apiserver.terminate()
                maps.churn(3)
                apiserver.executable = newer
                apiserver.start()
                if drain:
                    run([binary(), "undrain", apiserver.address, "--admin", proxy.admin_address])
                proxy.wait_state("ready")
                maps.churn(3)
                controllers.wait_until_working()
                assert version_skew(proxy) == ([] if n == 2 else ["warning"])
            traffic.carry_on()
        print(f"{traffic.reads.done} reads, {traffic.writes.done} writes")
        assert (traffic.reads.failures, traffic.writes.failures) == ([], [])
        assert traffic.stored() == (0, 0)
        assert maps.intact(watches) == faults.WATCHES
        assert controllers.holders() == holders
        assert cluster.api("GET", "/version")["gitVersion"] != cluster.version
