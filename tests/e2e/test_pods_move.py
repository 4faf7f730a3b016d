"""Pods move to kubefront and back, under load, on apiservers with the default reconciler.

The tests are the steps of one story, and share its cluster. The Service has an unusual IP.
"""

import contextlib
import json
import signal
from types import SimpleNamespace

import pytest
import yaml

from support import netns, release
from support.clients import connect
from support.cluster import Cluster
from support.kubeadm import Kubeadm
from support.pods import Pod, ServiceProxy, StaticPod, grant_pods, listed
from support.process import SOURCE_DIR, Daemon, program, run
from support.proxy import binary, front
from support.wait import wait_for
from support.workload import ConfigMaps

SERVICE_IP = "172.20.0.1"
APISERVERS = ["192.0.2.11:6443", "192.0.2.12:6443", "192.0.2.13:6443"]
FRONTS = ["192.0.2.21:8443", "192.0.2.22:8443"]
CONFIG = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config"
FLAGS = {"endpoint-reconciler-type": None, "service-cluster-ip-range": "172.20.0.0/16",
         # Pods that are sent straight to an apiserver need this, with or without kubefront.
         "shutdown-delay-duration": "2s", "shutdown-watch-termination-grace-period": "1s"}
KUBEADM = {"networking": {"serviceSubnet": "172.20.0.0/16", "dnsDomain": "corp.internal"},
           "apiServer": {"certSANs": [each.split(":")[0] for each in APISERVERS],
                         "extraArgs": release.extra_args({"profiling": "false"})}}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        host = stack.enter_context(netns.isolated(
            SERVICE_IP, *(each.split(":")[0] for each in APISERVERS + FRONTS)))
        cluster = stack.enter_context(Cluster(tmp_path_factory.mktemp("cluster"), APISERVERS,
                                              endpoint=FRONTS[0], flags=FLAGS, kubeadm=KUBEADM))
        kubeconfig = grant_pods(cluster)
        cluster.kubectl().run("apply", "--validate=false", "-f", SOURCE_DIR / "examples/discovery")
        fronts = [stack.enter_context(front(cluster, {
            "listen": address, "backends": APISERVERS[:1], "resolve_interval": "1s",
            "discovery": {"kubeconfig": kubeconfig}})) for address in FRONTS]
        Kubeadm(cluster).init_phase("upload-config kubeadm")
        nodes = [StaticPod(cluster, each, f"cp{n + 1}")
                 for n, each in enumerate(cluster.apiservers)]
        stack.enter_context(Daemon(
            [program("kube-controller-manager"), "--controllers=endpointslice", "--secure-port=0",
             f"--kubeconfig={cluster.directory / 'super-admin.conf'}", "--leader-elect=false"],
            cluster.directory / "controller-manager.log"))
        service = stack.enter_context(ServiceProxy(cluster, host, SERVICE_IP))
        service.wait_addresses(*APISERVERS)
        yield SimpleNamespace(cluster=cluster, fronts=fronts, nodes=nodes, service=service,
                              kubeconfig=kubeconfig, pod=Pod(cluster, SERVICE_IP, "operator"),
                              original=cluster.api("GET", CONFIG)["data"],
                              backup=cluster.directory / "backup.json")


@pytest.fixture
def loaded(site):
    with site.pod.reading():
        yield site
        site.pod.carry_on()
    assert site.pod.failures == [] and all(site.service.history)


def adopt(site, *arguments, check=True):
    return run([binary(), "adopt", "--kubeconfig", site.cluster.directory / "super-admin.conf",
                "--pods", *arguments], check=check, cwd=site.cluster.directory)


def step(site, *arguments):
    return json.loads(adopt(site, *arguments, "--output=json").stdout)["step"]


def doctor(site):
    """The findings that are not ok, by check."""
    done = run([binary(), "doctor", "--config", site.fronts[0].config_path, "--output=json",
                "--kubeconfig", site.cluster.directory / "super-admin.conf"], check=False)
    return {each["check"]: each["message"] for each in json.loads(done.stdout)["findings"]
            if each["status"] != "ok"}


def serve_pods(site, n):
    assert site.fronts[n].reload({"pods": {"kubeconfig": site.kubeconfig, "advertise": FRONTS[n]}})


def test_nothing_moves_until_an_instance_is_listed(site):
    refused = adopt(site, "--apply", check=False)
    assert refused.returncode == 1 and "no kubefront is listed" in refused.stderr
    assert site.cluster.api("GET", CONFIG)["data"] == site.original


def test_instances_join_the_apiservers(loaded):
    serve_pods(loaded, 0)
    loaded.service.wait_addresses(*APISERVERS, FRONTS[0])
    wait_for(lambda: "apiserver_service" not in doctor(loaded), "the headless Service")
    assert doctor(loaded).keys() == {"pods_instances", "pods_move", "endpoint_record"}

    # The apiservers are still there, so this is not the Service's last address.
    assert loaded.fronts[0].reload({"pods": None})
    loaded.service.wait_addresses(*APISERVERS)
    serve_pods(loaded, 0)
    serve_pods(loaded, 1)
    loaded.service.wait_addresses(*APISERVERS, *FRONTS)


def test_doctor_finds_a_policy_that_allows_only_the_apiservers(site):
    policies = "/apis/networking.k8s.io/v1/namespaces/default/networkpolicies"
    site.cluster.api("POST", policies, {"metadata": {"name": "api"}, "spec": {
        "podSelector": {}, "egress": [{"to": [{"ipBlock": {"cidr": "192.0.2.0/28"}}]}]}})
    assert doctor(site)["network_policy"].endswith(", ".join(FRONTS))
    site.cluster.api("DELETE", f"{policies}/api")


@contextlib.contextmanager
def custom_resources(cluster, group, version, kind):
    """Gives the path of those in `default`."""
    definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    plural = kind.lower().replace("policy", "policie") + "s"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    cluster.api("POST", definitions, {"metadata": {"name": f"{plural}.{group}"}, "spec": {
        "group": group, "scope": "Namespaced", "names": {"plural": plural, "kind": kind},
        "versions": [{"name": version, "served": True, "storage": True,
                      "schema": {"openAPIV3Schema": schema}}]}})
    path = f"/apis/{group}/{version}/namespaces/default/{plural}"
    wait_for(lambda: all(each.request("GET", path)[0] == 200 for each in cluster.apiservers), kind)
    yield path
    cluster.api("DELETE", path)


def assert_is_spared(site, part):
    assert part in doctor(site)["bystander"]
    refused = adopt(site, "--apply", check=False)
    assert refused.returncode == 1 and part in refused.stderr
    assert site.cluster.api("GET", CONFIG)["data"] == site.original


def test_a_cilium_policy_for_the_apiservers_stops_the_move(site):
    def ingress(*entities):
        return {"spec": {"ingress": [{"fromEntities": entities}]}}

    with custom_resources(site.cluster, "cilium.io", "v2", "CiliumNetworkPolicy") as path:
        site.cluster.api("POST", path, {"apiVersion": "cilium.io/v2", "kind": "CiliumNetworkPolicy",
                                        "metadata": {"name": "hook"}, **ingress("kube-apiserver")})
        assert_is_spared(site, "webhooks would time out")
        site.cluster.api("PATCH", f"{path}/hook", ingress("kube-apiserver", "host", "remote-node"))
        assert "bystander" not in doctor(site)


def test_a_monitor_of_the_kubernetes_service_stops_the_move(site):
    example = yaml.safe_load((SOURCE_DIR / "examples/pods/service-monitor.yaml").read_text())
    with custom_resources(site.cluster, "monitoring.coreos.com", "v1", "ServiceMonitor") as path:
        site.cluster.api("POST", path, {**example, "metadata": {"name": "ours"}})
        assert "bystander" not in doctor(site)
        site.cluster.api("POST", path, {**example, "metadata": {"name": "usual"}, "spec": {
            "endpoints": [{"port": "https"}], "namespaceSelector": {"matchNames": ["default"]},
            "selector": {"matchLabels": {"component": "apiserver", "provider": "kubernetes"}}}})
        assert_is_spared(site, "scrape kubefront as an apiserver")


@pytest.mark.parametrize("info", [
    {"kubeletVersion": "v1.34.1+k3s1"}, {"kubeletVersion": "v1.34.1+rke2r1"},
    {"osImage": "Talos (v1.11.2)"}])
def test_agents_that_read_the_service_stop_the_move(site, info):
    site.cluster.api("POST", "/api/v1/nodes",
                     {"metadata": {"name": "agent"}, "status": {"nodeInfo": info}})
    assert_is_spared(site, "for their own control-plane nodes")
    site.cluster.api("DELETE", "/api/v1/nodes/agent")


def test_the_apiservers_leave_one_by_one(loaded):
    first, second, last = loaded.nodes
    assert "endpoint-reconciler-type" in adopt(loaded).stdout and step(loaded) == "not_started"
    assert loaded.cluster.api("GET", CONFIG)["data"] == loaded.original
    printed = adopt(loaded, "--apply", "--backup", loaded.backup).stdout
    assert all(f"{node.node} ({node.apiserver.address})" in printed for node in loaded.nodes)

    # As an upgrade would write it.
    first.write_manifest(
        yaml.safe_load(loaded.cluster.api("GET", CONFIG)["data"]["ClusterConfiguration"]))
    for node in second, second, last:
        node.run_printed_command(printed)
    assert [node.reconciler() for node in loaded.nodes] == ["none"] * 3
    assert second.manifest.read_text().count("reconciler") == 1

    first.restart()
    second.restart()
    assert step(loaded) == "restarting"
    assert doctor(loaded)["pods_move"].endswith(f"publishes itself again: cp3 ({APISERVERS[2]})")


def test_the_last_one_crashes_and_its_address_is_cleared(site):
    site.nodes[2].restart(crash=True)
    assert listed(site.cluster, "kubernetes") == APISERVERS[2:]
    assert step(site) == "leftover" and "left behind" in doctor(site)["pods_move"]
    with site.pod.reading():
        adopt(site, "--apply")
        site.service.wait_addresses(*FRONTS)
        site.pod.carry_on()
    assert "subsets" not in site.cluster.api(
        "GET", "/api/v1/namespaces/default/endpoints/kubernetes")
    assert step(site) == "moved" and doctor(site).keys() == {"endpoint_record"}


def test_a_new_instance_still_finds_every_apiserver(site):
    with front(site.cluster, {"backends": APISERVERS[:1],
                              "discovery": {"kubeconfig": site.kubeconfig}}) as proxy:
        wait_for(lambda: proxy.each_backend("address") == APISERVERS, "all apiservers")


def test_a_pods_watch_outlives_its_apiserver_and_top_names_it(loaded):
    def holder():
        return [(proxy, each["address"]) for proxy in loaded.fronts
                for each in proxy.status()["backends"]
                if each["open_watches"] > before[proxy, each["address"]]]

    before = {(proxy, each["address"]): each["open_watches"] for proxy in loaded.fronts
              for each in proxy.status()["backends"]}
    maps = ConfigMaps(loaded.cluster.apiservers[0])
    with connect("h2", loaded.pod.address, loaded.cluster.ca, token=loaded.pod.token) as client:
        watch = client.open("GET", maps.watch)
        maps.churn()
        watch.wait_events(3)
        proxy, address = wait_for(holder, "the watch's apiserver")[0]
        victim = loaded.cluster.apiservers[APISERVERS.index(address)]
        victim.kill()
        maps.apiserver = next(each for each in loaded.cluster.apiservers if each.running)
        maps.churn()
        assert maps.intact([watch]) == 1
        wait_for(lambda: "system:serviceaccount:default:operator" in [
            row["user"] for row in json.loads(run(
                [binary(), "top", "--admin", proxy.admin_address, "--output=json"]).stdout
            )["callers"]], "top to name the pod")
    victim.start({"endpoint-reconciler-type": "none"})


def test_an_instance_stops_and_no_pod_notices(loaded):
    loaded.fronts[1].stop()
    assert loaded.service.history[-1] == FRONTS[:1]
    loaded.fronts[1].start()
    loaded.service.wait_addresses(*FRONTS)


def test_going_back_under_load(loaded):
    printed = adopt(loaded, "--restore", loaded.backup, "--apply").stdout
    assert loaded.cluster.api("GET", CONFIG)["data"] == loaded.original
    for node in loaded.nodes[:2]:
        node.run_printed_command(printed)
        node.restart()
    loaded.service.wait_addresses(*APISERVERS[:2], *FRONTS)
    assert step(loaded, "--restore", loaded.backup, "--apply") == "returning"
    assert listed(loaded.cluster) == FRONTS


def test_the_way_back_ends_with_every_kubefront_dead(site):
    for proxy in site.fronts:
        proxy.signal(signal.SIGKILL)
        proxy.daemon.wait()
    printed = adopt(site, "--restore", site.backup, "--apply").stdout
    site.service.wait_addresses(*APISERVERS[:2])
    with site.pod.reading():
        site.nodes[2].run_printed_command(printed)
        site.nodes[2].restart(mirror=False)
        site.service.wait_addresses(*APISERVERS)
        site.pod.carry_on()
    assert step(site, "--restore", site.backup) == "restored"
    assert all(site.service.history)
    for proxy in site.fronts:
        proxy.configure({"pods": None})
        proxy.start()
