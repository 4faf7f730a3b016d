"""Certificate authorities, and every kind of certificate that a test needs."""

from __future__ import annotations

import hashlib
import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

PrivateKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

CLIENT_AUTH = ExtendedKeyUsageOID.CLIENT_AUTH
SERVER_AUTH = ExtendedKeyUsageOID.SERVER_AUTH
ANY_USAGE = x509.ObjectIdentifier("2.5.29.37.0")
UID = x509.ObjectIdentifier("1.3.6.1.4.1.57683.2")
SERVER_NAMES = ("kubernetes", "localhost", "127.0.0.1", "::1")
DAY = 86400.0


def replace_file(path: Path, content: bytes) -> Path:
    """Writes atomically, since a running kubefront may be watching."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".draft")
    draft.touch(mode=0o600)
    draft.write_bytes(content)
    return draft.replace(path)


@dataclass(frozen=True)
class KeyPair:
    """A key and its certificate chain, leaf first. With a CA's key, it issues others."""

    chain: tuple[x509.Certificate, ...]
    key: PrivateKey

    @staticmethod
    def load(certificate_file: Path, key_file: Path) -> KeyPair:
        return KeyPair.from_pem(certificate_file.read_bytes(), key_file.read_bytes())

    @staticmethod
    def from_pem(certificates: bytes, key_pem: bytes) -> KeyPair:
        key = serialization.load_pem_private_key(key_pem, None)
        assert isinstance(key, (ec.EllipticCurvePrivateKey, rsa.RSAPrivateKey))
        begin = b"-----BEGIN CERTIFICATE-----"
        blocks = certificates.split(begin)[1:]
        return KeyPair(tuple(x509.load_pem_x509_certificate(begin + b) for b in blocks), key)

    @property
    def certificate(self) -> x509.Certificate:
        return self.chain[0]

    @property
    def pem(self) -> bytes:
        return b"".join(link.public_bytes(serialization.Encoding.PEM) for link in self.chain)

    @property
    def key_pem(self) -> bytes:
        return self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption())

    @property
    def credential_id(self) -> str:
        der = self.certificate.public_bytes(serialization.Encoding.DER)
        return "X509SHA256=" + hashlib.sha256(der).hexdigest()

    def write(self, folder: Path, name: str) -> tuple[Path, Path]:
        """Writes NAME.crt and NAME.key, and returns their paths."""
        return (replace_file(folder / f"{name}.crt", self.pem),
                replace_file(folder / f"{name}.key", self.key_pem))

    def client(self, user: str | Sequence[str], groups: Sequence[str] = (), *,
               uids: Sequence[str] = (), valid: tuple[float, float] = (-DAY, DAY),
               usages: Sequence[x509.ObjectIdentifier] = (CLIENT_AUTH,),
               key: PrivateKey | None = None) -> KeyPair:
        """`user` may be a list of none or several CNs; `valid` is in seconds from now."""
        users = [user] if isinstance(user, str) else user
        subject = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
        subject += [x509.NameAttribute(NameOID.COMMON_NAME, name) for name in users]
        subject += [x509.NameAttribute(UID, uid) for uid in uids]
        extensions = [x509.ExtendedKeyUsage(usages)] if usages else []
        return _issue(self, x509.Name(subject), extensions, valid, key)

    def server(self, names: Sequence[str] = SERVER_NAMES, *,
               valid: tuple[float, float] = (-DAY, 365 * DAY)) -> KeyPair:
        extensions = [x509.ExtendedKeyUsage([SERVER_AUTH]),
                      x509.SubjectAlternativeName([_alternative_name(name) for name in names])]
        return _issue(self, _named("server"), extensions, valid)

    def intermediate(self, name: str = "intermediate", *,
                     valid: tuple[float, float] = (-DAY, 365 * DAY)) -> KeyPair:
        """A CA whose certificates carry it in their chain."""
        return _issue(self, _named(name), [x509.BasicConstraints(True, None)], valid)


def authority(name: str = "kubernetes") -> KeyPair:
    """A new self-signed CA."""
    return _issue(None, _named(name), [x509.BasicConstraints(True, None)], (-9 * DAY, 3650 * DAY))


def common_name(certificate: x509.Certificate) -> str:
    names = certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)
    return str(names[-1].value) if names else ""


class Pki:
    """A cluster's CAs, and in `folder` the files that `kubefront certs issue` would write."""

    def __init__(self, folder: Path, ca: KeyPair | None = None,
                 front_proxy_ca: KeyPair | None = None) -> None:
        self.folder = folder
        self.ca = ca or authority("kubernetes")
        self.front_proxy_ca = front_proxy_ca or authority("front-proxy-ca")
        self.ca_file = replace_file(folder / "ca.crt", self.ca.pem)
        replace_file(folder / "front-proxy-ca.crt", self.front_proxy_ca.pem)
        self.apiserver = self.ca.server()
        self.renew()

    def renew(self) -> None:
        self.serving = self.ca.server()
        self.front_proxy = self.front_proxy_ca.client("front-proxy-client", valid=(-DAY, 365 * DAY))
        self.serving.write(self.folder, "server")
        self.front_proxy.write(self.folder, "front-proxy-client")

    def add_witness(self) -> None:
        witness = self.ca.client("kubefront:witness", ["system:unauthenticated"])
        replace_file(self.folder / "witness.key", witness.pem + witness.key_pem)

    def trust_clients_of(self, *authorities: KeyPair) -> None:
        replace_file(self.folder / "client-ca.crt", b"".join(ca.pem for ca in authorities))


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _alternative_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _issue(issuer: KeyPair | None, subject: x509.Name, extensions: Sequence[x509.ExtensionType],
           valid: tuple[float, float], key: PrivateKey | None = None) -> KeyPair:
    key = key or ec.generate_private_key(ec.SECP256R1())
    now = datetime.utcnow()
    builder = x509.CertificateBuilder(
        issuer.certificate.subject if issuer else subject, subject, key.public_key(),
        x509.random_serial_number(), now + timedelta(seconds=valid[0]),
        now + timedelta(seconds=valid[1]))
    for extension in extensions:
        builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
    certificate = builder.sign(issuer.key if issuer else key, hashes.SHA256())
    intermediates = [c for c in issuer.chain if c.subject != c.issuer] if issuer else []
    return KeyPair((certificate, *intermediates), key)


def large_chain() -> KeyPair:
    """Just under limits.certificate_chain_bytes, in small parts that swell when parsed."""
    stranger = authority("stranger")
    leaf = stranger.client("stranger")
    fillers = [stranger.client("filler", [str(n) for n in range(480)]) for _ in range(8)]
    chain = leaf.chain + tuple(filler.certificate for filler in fillers)
    size = sum(len(link.public_bytes(serialization.Encoding.DER)) for link in chain)
    assert 50 << 10 < size < 62 << 10
    return KeyPair(chain, leaf.key)
