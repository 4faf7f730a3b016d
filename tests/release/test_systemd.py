"""The packages and the examples' units under real systemd, from installation to removal."""

import contextlib
import json
import re
import socket

import pytest
import yaml

from support import dist, manual
from support.kubelet import kubelet_conf
from support.machine import ADDRESS, FOLDER, Machine
from support.process import SOURCE_DIR, Daemon, program, run
from support.setup import SignerNode
from support.wait import wait_for
from support.workload import JSON, ConfigMaps, Traffic, connect_admin

ENDPOINT = f"{ADDRESS}:6443"
VIRTUAL = "10.0.0.10"
KEEPALIVED = "kubefront-keepalived"
CONFIG = "/etc/kubefront/kubefront.yaml"
# An emulated processor stalls now and then, which is not the backends' fault.
PATIENT = "health: {timeout: 30s, frozen_after: 30s, dead_after: 60s}\n"
INSTALL = {
    "last": "dpkg --install last.deb",
    "deb": "dpkg --install new.deb",
    # Debian's rpm knows of no other package.
    "rpm": "rpm --upgrade --replacepkgs --nodeps new.rpm"}


@pytest.fixture(scope="module")
def booted(control_plane, tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("machine")) as machine:
        with machine.connected():
            machine.copy(FOLDER / "last-release.deb", "last.deb")
            for kind in "deb", "rpm", "tar.gz":
                machine.copy(dist.AMD64.file(kind), f"new.{kind}")
            machine.copy(control_plane.pki, "kubeadm-pki")
        machine.save()
        yield machine


@pytest.fixture
def machine(booted):
    with booted.restored():
        yield booted
        print(booted.output("journalctl --unit 'kubefront*' --lines 80"))


def commands_under(page, heading):
    """The first block of commands in a section of the manual."""
    return manual.blocks(page, heading)[0].text.replace("sudo ", "")


def status(machine):
    return json.loads(machine.output("kubefront status --output json"))


def wait_ready(machine):
    wait_for(lambda: [each["state"] for each in status(machine)["backends"]] == ["ready"] * 2,
             "both backends")


def start(machine, cluster, backends=None):
    """Does what the manual says to do after installing."""
    machine.run(f"kubefront certs issue --kubeadm-pki kubeadm-pki --endpoint {ENDPOINT} --out pki")
    edit = (f"sed -i 's/^backends: .*/backends: [{', '.join(backends or cluster.addresses)}]/' "
            f"{CONFIG}; cat >>{CONFIG}")
    steps = re.sub("sudoedit .*", edit, commands_under("deployment.md", "By hand"))
    machine.run(steps.replace("kubefront status", ""), stdin=PATIENT)
    wait_ready(machine)


def upgrade(machine, command):
    old = machine.show("MainPID")
    machine.run(command)
    new = wait_for(lambda: {machine.show("MainPID")} - {old}, "the new process").pop()
    assert machine.output(f"ps -o ppid= {new}") == "1"
    return old, new


@contextlib.contextmanager
def without_loss(cluster):
    with Traffic(cluster, ENDPOINT, readers=1, writers=1) as traffic:
        traffic.carry_on(10)
        yield
        traffic.carry_on(20)
    assert traffic.reads.failures + traffic.writes.failures == []
    assert traffic.stored() == (0, 0)


@contextlib.contextmanager
def old_process_lingering(machine, cluster, package):
    """Upgrades from `package`. Gives the new process, while a connection keeps the old one."""
    machine.run(INSTALL[package])
    machine.run(f"sed -i 's/^mode: .*/mode: passthrough/' {CONFIG}")
    start(machine, cluster)
    with cluster.tls(cluster.admin).wrap_socket(socket.create_connection((ADDRESS, 6443)),
                                                server_hostname=ADDRESS) as connection:
        connection.sendall(b"GET /api/v1/secrets?watch=1 HTTP/1.1\r\nHost: api\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 200"
        old, new = upgrade(machine, INSTALL["deb"])
        machine.run(f"kill -0 {old}")
        yield new


def wait_restart(machine, cluster, timeout):
    wait_for(lambda: machine.show("NRestarts") == "1" and machine.show("SubState") == "running",
             "a restart", timeout)
    cluster.kubectl(ENDPOINT).run("get", "namespaces")


def prepare_control_plane_node(machine, cluster):
    """One machine stands for both that node and the endpoint's host."""
    machine.run(INSTALL["deb"] + "; mkdir /etc/kubernetes; mv kubeadm-pki /etc/kubernetes/pki")
    machine.write("/etc/kubernetes/manifests/kube-apiserver.yaml", yaml.safe_dump({"metadata": {
        "annotations": {"kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint":
                        cluster.addresses[0]}}}))


def served(cluster, host=ADDRESS):
    with cluster.tls().wrap_socket(socket.create_connection((host, 6443), 20),
                                   server_hostname=host) as connection:
        return connection.getpeercert()


def test_the_readme_goes_from_a_package_to_an_endpoint_that_renews_itself(machine, cluster):
    prepare_control_plane_node(machine, cluster)
    commands = commands_under("../README.md", "kubefront").replace("api.example.com", ADDRESS)
    print(machine.output(commands))
    wait_ready(machine)
    assert status(machine)["renewal"]["instance"].startswith("machine-")
    assert machine.output("find /etc/kubefront/pki ! -user kubefront") == ""
    assert machine.output("kubefront join join.yaml").startswith("Nothing has changed")

    machine.run("kubefront init --san api.new.test")
    wait_for(lambda: ("DNS", "api.new.test") in served(cluster)["subjectAltName"], "the timer", 180)
    cluster.kubectl(ENDPOINT).run("get", "namespaces")
    assert "Signed" in machine.output("journalctl --unit kubefront-sign")
    machine.run("dpkg --purge kubefront; test ! -e /var/lib/kubefront-signer")
    assert machine.output("find /etc/systemd -name '*kubefront*'") == ""


def test_cloud_init_joins_a_new_machine(machine, cluster, tmp_path):
    node = SignerNode(tmp_path, cluster.pki)
    node.init("--endpoint", ENDPOINT, "--backend", cluster.addresses[0])
    text = (SOURCE_DIR / "examples/cloud-vm/cloud-init.yaml").read_text()
    text = text.replace("https://example.com/kubefront_amd64.deb", "file:///root/new.deb")
    text = text.replace("The text of join.yaml, indented like this line.",
                        node.join_file.read_text().replace("\n", "\n      "))
    machine.write("/var/lib/cloud/seed/nocloud/user-data", text, "600")
    machine.write("/var/lib/cloud/seed/nocloud/meta-data", "instance-id: test\n")
    machine.write("/etc/cloud/cloud.cfg.d/99-test.cfg", yaml.safe_dump({
        "datasource_list": ["NoCloud"], "network": {"config": "disabled"},
        "cloud_init_modules": ["write-files"], "cloud_config_modules": ["runcmd"],
        "cloud_final_modules": ["scripts-user"]}))
    with node.timer():
        print(machine.output("cloud-init init --local; cloud-init init; "
                             "cloud-init modules --mode config; cloud-init modules --mode final"))
    wait_ready(machine)
    assert status(machine)["renewal"]["instance"]
    machine.run("test ! -e /run/kubefront-join.yaml")
    cluster.kubectl(ENDPOINT).run("get", "namespaces")


def test_a_virtual_address_is_taken_over_and_given_back(machine, cluster):
    """A listener on this side of the cable stands for kube-vip."""
    def ip(verb):
        run(["ip", "address", verb, f"{VIRTUAL}/32", "dev", "machine"])

    prepare_control_plane_node(machine, cluster)
    blocks = manual.blocks("deployment.md", "With a virtual address")
    commands = "".join(each.text for each in blocks).replace("192.0.2.10", VIRTUAL)
    ip("add")
    with Daemon(["openssl", "s_server", "-www", "-accept", f"{VIRTUAL}:6443", "-cert",
                 cluster.pki / "apiserver.crt", "-key", cluster.pki / "apiserver.key"],
                cluster.directory / "holder.log"):
        printed = machine.output(re.sub("(apt-get|scp) .*", "", commands))
    ip("delete")
    assert "such as kube-vip" in printed
    assert machine.show("ActiveState", KEEPALIVED) == "inactive"

    # An emulated processor stalls for longer than the checks allow.
    machine.run("sed -i -E 's/read -t 0.7/read -t 20/; s/(timeout|max-time) [0-9]+/\\1 30/' "
                f"/etc/kubefront/keepalived.conf; systemctl enable --now {KEEPALIVED}")
    assert "kubefront" in str(wait_for(lambda: served(cluster, VIRTUAL), "the address")["subject"])
    machine.run("systemctl start nftables; systemctl reload nftables")
    wait_for(lambda: served(cluster, VIRTUAL), "the rule to be back")
    cluster.kubectl(f"{VIRTUAL}:6443").run("get", "namespaces")
    assert status(machine)["renewal"]["instance"]
    machine.run("kubefront doctor")

    machine.run(f"systemctl disable --now {KEEPALIVED}")
    assert f"{VIRTUAL}/" not in machine.output("ip address")
    assert "kubefront" not in machine.output("nft list tables")


def test_a_failed_upgrade_fails_the_package_and_leaves_the_old_process(machine, cluster):
    machine.run(INSTALL["deb"])
    start(machine, cluster)
    old = machine.show("MainPID")
    machine.run(f"echo 'bakends: []' >>{CONFIG}")
    failed = machine.run(INSTALL["deb"], check=False)
    assert failed.returncode != 0 and "bakends" in failed.stderr
    assert (machine.show("MainPID"), status(machine)["failed_upgrades"]) == (old, 1)
    machine.run(f"sed -i /bakends/d {CONFIG}")
    upgrade(machine, INSTALL["deb"])


@pytest.mark.parametrize("package, remove", [("deb", "dpkg --remove kubefront"),
                                             ("rpm", "rpm --erase kubefront")])
def test_a_package_from_installation_to_removal(machine, cluster, package, remove):
    assert "`kubefront join` here" in machine.output(INSTALL[package])
    assert (machine.show("ActiveState"), machine.show("UnitFileState")) == ("inactive", "disabled")
    start(machine, cluster)
    assert machine.output(f"ps -o user= {machine.show('MainPID')}") == "kubefront"
    config = machine.output(f"cat {CONFIG}")
    with without_loss(cluster):
        upgrade(machine, INSTALL[package])
    dist.assert_carries_kubectl_through_a_crash(cluster, ENDPOINT)
    assert machine.show("NRestarts") == "0"

    machine.run(remove)
    assert machine.run("pgrep -x kubefront", check=False).stdout == ""
    assert machine.output("find /usr /etc/systemd -name '*kubefront*'") == ""
    assert machine.output(f"cat {CONFIG}") == config
    machine.run("test -f /etc/kubefront/pki/server.key")


def test_a_purge_leaves_only_the_keys(machine, cluster):
    machine.run(INSTALL["deb"])
    start(machine, cluster)
    machine.run("dpkg --purge kubefront; test ! -e /var/lib/kubefront")
    assert machine.output("ls /etc/kubefront") == "pki"


def test_the_tarball_runs_as_a_service_and_resolves_names_as_the_host_does(machine, cluster):
    machine.run(commands_under("deployment.md", "From the tarball")
                .replace("kubefront-*-linux-x86_64.tar.gz", "new.tar.gz"))
    # Only a module of the host's name service knows this name.
    machine.run(f"ip route replace default via {cluster.apiservers[0].host}")
    start(machine, cluster, ["_gateway:6443", cluster.addresses[1]])
    dist.assert_carries_kubectl_through_a_crash(cluster, ENDPOINT)


def test_a_reload_loses_nothing_and_reports_a_bad_file(machine, cluster):
    machine.run(INSTALL["deb"])
    start(machine, cluster)
    with without_loss(cluster):
        machine.run(f"echo 'log: {{access: /var/log/kubefront/access.log}}' >>{CONFIG}")
        machine.run("systemctl reload kubefront")
        wait_for(lambda: machine.run("test -s /var/log/kubefront/access.log", check=False)
                 .returncode == 0, "the access log")
        machine.run(f"echo 'bakends: []' >>{CONFIG}")
        assert machine.run("systemctl reload kubefront", check=False).returncode != 0
        assert status(machine)["reloads"] == 1
        machine.run(f"sed -i 's/^bakends.*/workers: 3/' {CONFIG}")
        upgrade(machine, "systemctl reload kubefront")
    assert machine.show("NRestarts") == "0"


def test_the_last_release_is_upgraded_under_load_with_no_question(machine, cluster):
    machine.run(INSTALL["last"])
    start(machine, cluster)
    config = machine.output(f"cat {CONFIG}")
    with without_loss(cluster):
        upgrade(machine, INSTALL["deb"])
    assert status(machine)["version"] == dist.VERSION
    assert (machine.output(f"cat {CONFIG}"), machine.show("NRestarts")) == (config, "0")

    # The changelog's steps.
    machine.run(f"kubefront init --kubeadm-pki kubeadm-pki --endpoint {ENDPOINT} "
                f"--backend {cluster.addresses[0]}; systemctl restart kubefront")
    wait_for(lambda: status(machine)["renewal"]["instance"], "its first renewal", 180)
    cluster.kubectl(ENDPOINT).run("get", "namespaces")


@pytest.mark.parametrize("package", ["last", "deb"])
def test_a_crash_is_noticed_while_the_old_process_lingers(machine, cluster, package):
    with old_process_lingering(machine, cluster, package) as new:
        machine.run(f"kill -KILL {new}")
        wait_restart(machine, cluster, 25)  # less than the old process would take to stop
        assert "Watchdog" not in machine.output("journalctl --unit kubefront")


def test_the_watchdog_replaces_a_hung_process_and_spares_a_healthy_one(machine, cluster):
    def last_answer():
        return int(machine.show("WatchdogTimestampMonotonic")) / 1e6

    with old_process_lingering(machine, cluster, "deb") as new:
        first = last_answer()
        wait_for(lambda: last_answer() > first + 20, "longer than the watchdog's patience")
        assert machine.show("MainPID") == new
        machine.run(f"kill -STOP {new}")
        wait_restart(machine, cluster, 60)
    machine.run("journalctl --unit kubefront --grep 'Watchdog timeout'")


def test_a_stop_after_an_upgrade_lets_a_write_finish(machine, cluster):
    machine.run(INSTALL["deb"])
    start(machine, cluster)
    upgrade(machine, INSTALL["deb"])
    maps = ConfigMaps(cluster.apiservers[0])
    with connect_admin(cluster, ENDPOINT) as client:
        write = client.start("POST", maps.path, JSON, b'{"metadata":', end=False)
        machine.run("systemctl stop --no-block kubefront")
        wait_for(lambda: client.session.goaway, "kubefront to begin its stop")
        write.send(b'{"name": "last"}}', end=True)
        assert write.wait_complete().status == 201
    wait_for(lambda: machine.show("ActiveState") == "inactive", "the stop")
    assert machine.show("Result") == "success"


def test_a_node_local_service_follows_the_apiservers_and_can_read_no_other_key(machine, cluster):
    def service_can_read(path):
        # In the service's own sandbox, with its user and its capabilities.
        machine.write("/run/systemd/system/kubefront.service.d/probe.conf",
                      f"[Service]\nExecReload=\nExecReload=dd status=none of=/dev/null if={path}\n")
        machine.run(f"test -f {path}; systemctl daemon-reload")
        return machine.run("systemctl reload kubefront", check=False).returncode == 0

    machine.run(INSTALL["deb"] + "; cp kubeadm-pki/ca.crt .")
    machine.copy(program("kubectl"), "/usr/local/bin/kubectl")
    machine.run(re.sub("sudoedit .*", f"sed -i 's/^backends.*/backends: [{cluster.addresses[0]}]/' "
                       f"{CONFIG}", commands_under("deployment.md", "On every node")))
    assert machine.show("DropInPaths").endswith("/node-local.conf")
    assert len(status(machine)["backends"]) == 1

    # The node joins, as a control-plane node.
    login = cluster.user("system:node:cp1", "system:nodes")
    pem = "/var/lib/kubelet/pki/kubelet-client-current.pem"
    machine.write(pem, login.certificate.read_text() + login.key.read_text(), "600")
    kubeconfig = yaml.safe_load(kubelet_conf(cluster, login))
    kubeconfig["users"][0]["user"] = {"client-certificate": pem, "client-key": pem}
    machine.write("/etc/kubernetes/kubelet.conf", yaml.safe_dump(kubeconfig), "600")
    machine.run("cp -rp kubeadm-pki /etc/kubernetes/pki")
    machine.copy(cluster.directory / "super-admin.conf", "/etc/kubernetes/admin.conf")
    assert machine.show("ActiveState", "kubefront-kubeconfig.timer") == "active"
    machine.run("systemctl start kubefront-kubeconfig.service")  # as the timer will

    assert not service_can_read("/etc/kubernetes/pki/ca.key")
    assert not service_can_read("/etc/kubernetes/admin.conf")
    assert service_can_read("/run/kubefront-kubeconfig/kubelet.conf")
    assert machine.run("runuser -u nobody -- cat /run/kubefront-kubeconfig/kubelet.conf",
                       check=False).returncode != 0
    wait_ready(machine)


def test_clusters_share_a_host_and_an_upgrade_reaches_them_all(machine, cluster, tmp_path):
    """`staging` has no apiserver yet."""
    machine.run(INSTALL["deb"])
    for name, node, flags in (
            ("prod", SignerNode(tmp_path / "a", cluster.pki), [ENDPOINT, cluster.addresses[0]]),
            ("staging", SignerNode(tmp_path / "b"), ["staging.test:6443", "127.0.0.1:1"])):
        node.root.mkdir(exist_ok=True)
        node.init("--endpoint", flags[0], "--backend", flags[1])
        machine.copy(node.join_file, f"{name}.yaml")
        with node.timer() if name == "prod" else contextlib.nullcontext():
            print(machine.output(f"kubefront join --cluster {name} {name}.yaml"))
    machine.run("cat >>/etc/kubefront/clusters/prod.yaml; systemctl reload kubefront@prod",
                stdin=PATIENT)
    assert machine.run("kubefront block --user mallory", check=False).returncode == 2

    key = "/etc/kubefront/clusters/prod.pki/front-proxy-client.key"
    machine.run(f"runuser -u kubefront-prod cat {key}")
    for user in "kubefront-staging", "kubefront_router":
        for attempt in f"cat {key}", "kubefront rules --cluster prod":
            assert machine.run(f"runuser -u {user} -- {attempt}", check=False).returncode == 1
    scrape = ("runuser -u {} -- curl --silent --max-time 5 --request mGET --unix-socket "
              "/var/lib/kubefront-clusters/prod/route.sock http://x/healthz")
    assert machine.output(scrape.format("kubefront_router")) == "ok"
    assert machine.run(scrape.format("kubefront-staging"), check=False).returncode != 0

    units = ["kubefront@prod", "kubefront@staging", "kubefront-router"]
    before = {machine.show("MainPID", unit) for unit in units}
    with without_loss(cluster):
        machine.run(INSTALL["deb"])
    assert not before & {machine.show("MainPID", unit) for unit in units}
    assert [machine.show("NRestarts", unit) for unit in units] == ["0"] * 3

    machine.run("dpkg --purge kubefront; test ! -e /var/lib/kubefront-clusters")
    assert machine.output("find /etc/systemd -name '*kubefront*'; pgrep kubefront || true") == ""
