"""docs/new-cluster.md, behind a balancer that its targets cannot use."""

from cluster import network, site as sites


def test_the_guide_builds_a_cluster(balancer, tmp_path):
    with sites.built_by_the_guide(tmp_path) as (site, printed):
        assert "Healthy: 0 errors, 0 warnings" in printed
        assert "kubernetes-admin" in printed
        ask = f"curl --insecure --silent --max-time 20 https://{network.ENDPOINT}/livez"
        assert site["cp1"].output(ask) == "ok"
        assert site["lb1"].run(ask, check=False).returncode == 28  # a timeout

        for name in network.INSTANCES:
            assert site.status(name)["renewal"]["instance"].startswith(name)
        callers = site["lb1"].output("kubefront certs clients")
        assert "system:node:worker" in callers and network.NODES["worker"] in callers
        assert site["cp2"].show("ActiveState", "kubefront-sign.timer") == "active"
