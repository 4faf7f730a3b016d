"""The release of Kubernetes that the tests run on, and how its kubeadm is configured."""

import functools
import json
from collections.abc import Callable

from support.process import program, run


@functools.cache
def version() -> str:
    """Such as v1.34.3."""
    return run([program("kubeadm"), "version", "--output=short"]).stdout.strip()


def minor() -> int:
    return int(version().split(".")[1])


@functools.cache
def go_minor() -> int:
    """Of the Go that built this release, which decides how a certificate is read."""
    built = json.loads(run([program("kubeadm"), "version", "--output=json"]).stdout)
    return int(built["clientVersion"]["goVersion"].split(".")[1])


# What a release has by default, if not every supported one has it.
FEATURES: dict[str, Callable[[], bool]] = {
    "watch_list": lambda: minor() == 32 or minor() >= 34,
    "watch_list_of_tables": lambda: minor() >= 34,
    "emulation": lambda: minor() >= 33,  # of two releases back, and shown in /version
    "certificate_fingerprint": lambda: minor() >= 32,
    "certificate_uid": lambda: minor() >= 33,
    "websocket_port_forward": lambda: minor() >= 31,
    "cbor": lambda: minor() >= 32,  # behind a feature gate
    "v1beta4": lambda: minor() >= 31,
    "certificate_policies": lambda: go_minor() >= 24,
    "t61_as_latin1": lambda: go_minor() >= 25,
}


def has(feature: str) -> bool:
    return FEATURES[feature]()


def kubeadm_apis() -> list[str]:
    """The versions of its configuration that kubeadm reads, oldest first."""
    return ["v1beta3", "v1beta4"] if has("v1beta4") else ["v1beta3"]


def kubeadm_api() -> str:
    return f"kubeadm.k8s.io/{kubeadm_apis()[-1]}"


def ecdsa_keys() -> dict[str, object]:
    """What a ClusterConfiguration of `kubeadm_api` says to get ECDSA keys."""
    if has("v1beta4"):
        return {"encryptionAlgorithm": "ECDSA-P256"}
    return {"featureGates": {"PublicKeysECDSA": True}}


def extra_args(flags: dict[str, str]) -> object:
    """The value of `extraArgs` in `kubeadm_api`."""
    if has("v1beta4"):
        return [{"name": name, "value": value} for name, value in flags.items()]
    return flags
