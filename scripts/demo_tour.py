"""What scripts/demo shows, once everything is installed and built."""

import signal
import sys
import tempfile
import textwrap
from pathlib import Path

from support.apiserver import Apiserver
from support.cluster import Cluster
from support.kubectl import Kubectl
from support.process import program, run
from support.proxy import Proxy, binary, front


def step(title: str) -> None:
    print(f"\n== {title}")


def show(command: str, output: str) -> None:
    print(f"$ {command}\n{textwrap.indent(output.rstrip(), '  ')}")


def show_kubectl(kubectl: Kubectl, arguments: str) -> None:
    show(f"kubectl {arguments}", kubectl.run(*arguments.split()).stdout)


def show_status(proxy: Proxy) -> None:
    show("kubefront status", run([binary(), "status", "--admin", proxy.admin_address]).stdout)


def show_identity(cluster: Cluster, proxy: Proxy) -> None:
    step("kubefront terminates TLS, yet the apiserver knows whose certificate this is")
    alice = cluster.kubectl(proxy.address, cluster.user("alice", "developers"))
    show_kubectl(alice, "auth whoami")


def show_spread(kubectl: Kubectl, proxy: Proxy) -> None:
    step("One kubectl sends 90 requests over one connection, and all three apiservers share them")
    names = kubectl.run("get", "namespace", *["default"] * 90, "--output=name").stdout.split()
    show("kubectl get namespace default default default ...", f"({len(names)} answers)")
    show_status(proxy)


def show_failover(cluster: Cluster, kubectl: Kubectl, proxy: Proxy) -> Apiserver:
    step("kubectl get --watch never reconnects. We start one, and kill the apiserver behind it")
    with kubectl.start("get", "configmaps", "--watch") as watch:
        def create(name: str) -> None:
            show_kubectl(kubectl, f"create configmap {name}")
            watch.wait_for(lambda: name in watch.log(), f"the watch to print {name}")

        watch.wait_for(lambda: any(proxy.each_backend("open_watches")), "the watch to begin")
        create("before-the-crash")
        victim = cluster.apiservers[proxy.each_backend("open_watches").index(1)]
        print(f"$ kill -KILL {victim.daemon.process.pid}    # the apiserver at {victim.address}")
        victim.kill()
        create("after-the-crash")
        step("The same watch carried on from another apiserver")
        show("kubectl get configmaps --watch", watch.log())
        show_status(proxy)
    return victim


def stay_up(cluster: Cluster, kubectl: Kubectl, proxy: Proxy) -> None:
    step("Everything stays up until you press Ctrl-C. In another terminal:")
    print(f"export KUBECONFIG={kubectl.kubeconfig} PATH={program('kubectl').parent}:$PATH")
    print(f"\nStatus page: {proxy.link}\nLog: {proxy.daemon.log_path}")
    for apiserver in cluster.apiservers:
        print(f"Apiserver {apiserver.address} is process {apiserver.daemon.process.pid}")
    signal.sigwait({signal.SIGINT, signal.SIGTERM})


def tour(directory: Path, keep: bool) -> None:
    step("Starting etcd and three kube-apiservers, with kubeadm's certificates and flags")
    with Cluster(directory) as cluster:
        print(f"Kubernetes {cluster.version} at {', '.join(cluster.addresses)}")
        step("Issuing kubefront's certificates from the cluster's CAs, and starting it")
        with front(cluster, {"listen": cluster.endpoint}) as proxy:
            proxy.wait_state("ready")
            show("cat kubefront.yaml", proxy.config_path.read_text())
            show("kubefront run --config kubefront.yaml", proxy.log())
            kubectl = cluster.kubectl(proxy.address)
            show_identity(cluster, proxy)
            show_spread(kubectl, proxy)
            victim = show_failover(cluster, kubectl, proxy)
            if keep:
                step("Starting that apiserver again")
                victim.start()
                signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
                stay_up(cluster, kubectl, proxy)


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="kubefront-demo-") as directory:
            tour(Path(directory), keep="--keep" in sys.argv)
    except KeyboardInterrupt:
        return 130
    except (AssertionError, RuntimeError) as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1
    step("Done. Nothing is left running")
    return 0


if __name__ == "__main__":
    sys.exit(main())
