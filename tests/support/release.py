"""The release of Kubernetes that the tests run on, and how its kubeadm is configured."""

import functools

from support.process import program, run


@functools.cache
def version() -> str:
    """Such as v1.34.3."""
    return run([program("kubeadm"), "version", "--output=short"]).stdout.strip()


def minor() -> int:
    return int(version().split(".")[1])


def has_watch_list() -> bool:
    """The feature was on by default in 1.32, and off again in 1.33."""
    return minor() == 32 or minor() >= 34


def kubeadm_apis() -> list[str]:
    """The versions of its configuration that kubeadm reads, oldest first."""
    return ["v1beta3", "v1beta4"] if minor() >= 31 else ["v1beta3"]


def kubeadm_api() -> str:
    return f"kubeadm.k8s.io/{kubeadm_apis()[-1]}"


def ecdsa_keys() -> dict[str, object]:
    """What a ClusterConfiguration of `kubeadm_api` says to get ECDSA keys."""
    if minor() >= 31:
        return {"encryptionAlgorithm": "ECDSA-P256"}
    return {"featureGates": {"PublicKeysECDSA": True}}
