"""A new cluster whose control-plane nodes are the instances."""

from cluster import site as sites
from cluster.api import eventually
from cluster.network import ENDPOINT, ENDPOINT_HOST
from support import manual

# An emulated processor stalls for longer than the checks allow.
RELAX = ("sed -i -E 's/read -t 0.7/read -t 20/; s/(timeout|max-time) [0-9]+/\\1 30/; "
         "s/interval 1/interval 15/; s/advert_int .*/advert_int 5/' "
         "/etc/kubefront/keepalived.conf; systemctl restart kubefront-keepalived")


def test_kubeadm_builds_a_cluster_at_the_address_which_then_moves(router, tmp_path):
    def holders():
        return [name for name, machine in site.machines.items()
                if f"{ENDPOINT_HOST}/" in machine.output("ip address")]

    with sites.new(tmp_path, sites.NEWER, "cp1", "cp2") as site:
        site.write_kubeadm_config(sites.NEWER)
        site.follow(*manual.blocks("deployment.md", "With a virtual address"))
        for machine in site.machines.values():
            machine.run(RELAX)
        site.follow(*manual.blocks("new-cluster.md", "3. Build the cluster"))
        cluster = site.cluster()
        cluster.wait_settled(site.machines)
        site.wait_backends(2)
        for name in site.machines:
            eventually(lambda: site.status(name)["renewal"]["instance"], "its own certificates")
            assert "0 errors, 0 warnings" in site.run(name, "kubefront doctor")

        (first,) = holders()
        site[first].run("systemctl kill --signal=KILL kubefront; systemctl stop kubefront")
        eventually(lambda: holders() not in ([], [first]) and len(holders()) == 1, "the move")
        assert len(cluster.kubectl(ENDPOINT).json("get", "nodes")["items"]) == 2
        for machine in site.machines.values():
            cluster.wait_proxy_follows(machine, f"for-{machine.name}")
