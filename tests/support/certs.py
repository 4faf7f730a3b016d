"""Running `kubefront certs`, and reading what it wrote."""

import subprocess
from pathlib import Path
from typing import Any

from cryptography import x509

from support.pki import KeyPair, authority
from support.process import run
from support.proxy import binary


def kubefront(*arguments: str | Path, code: int = 0,
              **options: Any) -> "subprocess.CompletedProcess[str]":
    """Asserts the exit code, and that no sanitizer caused it."""
    done = run([binary(), *arguments], check=False, **options)
    assert done.returncode == code, f"exit code {done.returncode}:\n{done.stdout}{done.stderr}"
    assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
    return done


def write_kubeadm_pki(folder: Path, ca: KeyPair | None = None,
                      front_proxy_ca: KeyPair | None = None) -> Path:
    (ca or authority("kubernetes")).write(folder, "ca")
    (front_proxy_ca or authority("front-proxy-ca")).write(folder, "front-proxy-ca")
    return folder


def load_pair(folder: Path, name: str) -> KeyPair:
    return KeyPair.load(folder / f"{name}.crt", folder / f"{name}.key")


def sans(certificate: x509.Certificate | x509.CertificateSigningRequest) -> set[str]:
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return {str(name.value) for name in names}


def snapshot(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}
