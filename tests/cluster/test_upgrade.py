"""`kubeadm upgrade` to the next minor release, as docs/maintenance.md says."""

from cluster.api import eventually
from cluster.network import ENDPOINT, NODES
from cluster.site import NEWER, choose_kubernetes
from support import manual
from support.workload import ConfigMaps, Traffic, connect_user


def test_no_client_notices(site, cluster):
    doctor, drain, first, others, undrain = manual.blocks("maintenance.md", "Upgrading Kubernetes")
    maps = ConfigMaps(cluster.apiservers[0])
    maps.changes.append(("ADDED", "kube-root-ca.crt"))  # the controller manager's work
    site.follow(doctor)
    with (connect_user(cluster, ENDPOINT) as client,
          Traffic(cluster, ENDPOINT, readers=1, writers=1, pause=1) as traffic):
        watches = [client.open("GET", f"{maps.watch}&timeoutSeconds=7200") for _ in range(2)]
        watches += [client.open("GET", f"{maps.watch}&fieldSelector=metadata.name!=x{n}"
                                "&timeoutSeconds=7200") for n in range(4)]
        assert maps.intact(watches, 600) == len(watches)
        for n, (name, upgrade) in enumerate((("cp1", first), ("cp2", others))):
            choose_kubernetes(site[name], NEWER)
            site.variables.update(NODE=NODES[name], VERSION=f"v{NEWER}")
            maps.apiserver = cluster.apiservers[n - 1]
            site.follow(drain)
            maps.churn()
            site.follow(upgrade)
            site.wait_backends(2)
            site.follow(undrain)
            maps.churn()
            traffic.carry_on(5)
        choose_kubernetes(site["worker"], NEWER)
        site.run("worker", "kubeadm upgrade node; systemctl restart kubelet")
        eventually(lambda: cluster.nodes()["worker"]["status"]["nodeInfo"]["kubeletVersion"]
                   == f"v{NEWER}", "the new kubelet")
        assert maps.intact(watches, 600) == len(watches)
    print(f"{traffic.reads.done} reads, {traffic.writes.done} writes")
    assert (traffic.reads.failures, traffic.writes.failures, traffic.stored()) == ([], [], (0, 0))
    assert [each.api("GET", "/version")["gitVersion"]
            for each in cluster.apiservers] == [f"v{NEWER}"] * 2
    assert "0 errors, 0 warnings" in site.follow(doctor)
    cluster.run_pod("after-upgrade")
