"""An OIDC issuer, for apiservers to fetch keys from."""

import base64
import json
import time
from pathlib import Path

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from support.backend import Backend
from support.calls import Call
from support.pki import Pki


def _b64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Issuer(Backend):
    """`kill` takes it away, and `start` brings it back."""

    def __init__(self, pki: Pki) -> None:
        super().__init__(pki)
        self.url = f"https://{self.address}"
        self.handler = self.publish
        self._ca = pki.ca
        self._key = rsa.generate_private_key(65537, 2048)

    def publish(self, call: Call) -> None:
        modulus = _b64(self._key.public_key().public_numbers().n.to_bytes(256, "big"))
        keys = {"keys": [{"kty": "RSA", "alg": "RS256", "use": "sig", "kid": "other", "e": "AQAB",
                          "n": modulus}]}
        about = {"issuer": self.url, "jwks_uri": self.url + "/keys"}
        call.respond(200, json.dumps(keys if call.path == "/keys" else about).encode())

    def flags(self, folder: Path, prefix: str) -> dict[str, Path]:
        """For apiservers that accept its subjects under that prefix."""
        (folder / "authentication.json").write_text(json.dumps({
            "apiVersion": "apiserver.config.k8s.io/v1beta1", "kind": "AuthenticationConfiguration",
            "jwt": [{"issuer": {"url": self.url, "audiences": ["this"],
                                "certificateAuthority": self._ca.pem.decode()},
                     "claimMappings": {"username": {"claim": "sub", "prefix": prefix}}}]}))
        return {"authentication-config": folder / "authentication.json"}

    def token(self, subject: str, seconds: int = 86400, **claims: object) -> str:
        parts = [{"alg": "RS256", "kid": "other"},
                 {"iss": self.url, "aud": "this", "sub": subject,
                  "exp": int(time.time()) + seconds, **claims}]
        signed = ".".join(_b64(json.dumps(part).encode()) for part in parts)
        signature = self._key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256())
        return f"{signed}.{_b64(signature)}"
