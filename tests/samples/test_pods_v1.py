"""A backup from the first release with `adopt --pods` still leads back."""

import json

from support import netns
from support.cluster import Cluster
from support.process import SOURCE_DIR, run
from support.proxy import binary

SAMPLE = SOURCE_DIR / "tests/samples/pods-v1/adopt-backup.json"
CONFIGMAPS = "/api/v1/namespaces/kube-system/configmaps"


def test_it_is_restored(tmp_path):
    backup = json.loads(SAMPLE.read_text())
    change, = backup["changes"]
    with netns.isolated(), Cluster(tmp_path, 1) as cluster:
        cluster.api("POST", CONFIGMAPS, {"metadata": {"name": "kubeadm-config"},
                                         "data": {change["key"]: change["written"]}})
        # A backup names its cluster by an id that the apiserver chooses.
        uid = cluster.api("GET", "/api/v1/namespaces/kube-system")["metadata"]["uid"]
        (tmp_path / "saved.json").write_text(SAMPLE.read_text().replace(backup["cluster"], uid))

        run([binary(), "adopt", "--pods", "--kubeconfig", cluster.kubectl().kubeconfig,
             "--restore", "saved.json", "--apply"], cwd=tmp_path)
        restored = cluster.api("GET", f"{CONFIGMAPS}/kubeadm-config")["data"]
        assert restored == change["object"]["data"]
