"""An administrator's view of a control plane, whoever runs it."""

import base64
import contextlib
import http.client
import json
import ssl
import tempfile
from pathlib import Path
from typing import Any, Mapping, Sequence

import yaml

from support.kubectl import Kubectl, Login
from support.netns import Namespace
from support.ports import split_address


class ApiAddress:
    """Where one apiserver listens."""

    def __init__(self, address: str, admin: ssl.SSLContext,
                 namespace: Namespace | None = None) -> None:
        self.address = address
        self.host, self.port = split_address(address)
        self.admin = admin
        self._namespace = namespace

    def _on_its_host(self) -> contextlib.AbstractContextManager[None]:
        return self._namespace.entered() if self._namespace else contextlib.nullcontext()

    @property
    def running(self) -> bool:
        with contextlib.suppress(OSError):
            return self.ready()
        return False

    def ready(self) -> bool:
        return self.request("GET", "/readyz")[0] == 200

    def request(self, method: str, path: str, body: object = None,
                tls: ssl.SSLContext | None = None) -> tuple[int, bytes]:
        """One request straight to this apiserver, by default as the administrator."""
        kind = "merge-patch+json" if method == "PATCH" else "json"
        connection = http.client.HTTPSConnection(self.host, self.port, context=tls or self.admin,
                                                 timeout=60)
        with self._on_its_host(), contextlib.closing(connection):
            connection.request(method, path, None if body is None else json.dumps(body),
                               {"Content-Type": f"application/{kind}"})
            response = connection.getresponse()
            return response.status, response.read()

    def api(self, method: str, path: str, body: object = None) -> Any:
        """A request that must succeed; returns its JSON."""
        status, reply = self.request(method, path, body)
        assert status < 300, f"{method} {path}: {status} {reply!r}"
        return json.loads(reply)


class ControlPlane:
    """`directory` holds kubeadm's `pki`. A subclass logs in, and lists the apiservers."""

    admin: Login
    apiservers: Sequence[ApiAddress]

    def __init__(self, directory: Path, addresses: Sequence[str]) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.pki = directory / "pki"
        self.ca = self.pki / "ca.crt"
        self.addresses = list(addresses)

    def api(self, method: str, path: str, body: object = None) -> Any:
        """`ApiAddress.api` on the first one that runs."""
        return next(each for each in self.apiservers if each.running).api(method, path, body)

    def grant(self, name: str, subject: Mapping[str, str], rule: Mapping[str, list[str]]) -> None:
        """Makes a ClusterRole with that rule, and binds it. Apiservers learn of it soon after."""
        rbac = "/apis/rbac.authorization.k8s.io/v1"
        self.api("POST", f"{rbac}/clusterroles", {"metadata": {"name": name}, "rules": [rule]})
        self.api("POST", f"{rbac}/clusterrolebindings", {
            "metadata": {"name": name}, "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [subject]})

    def kubectl(self, address: str | None = None, login: Login | None = None) -> Kubectl:
        """By default as the administrator, straight to the first apiserver."""
        return Kubectl(self.directory, address or self.addresses[0], self.ca, login or self.admin)

    def tls(self, login: Login = Login()) -> ssl.SSLContext:
        """A client context that trusts the cluster and presents the login's certificate."""
        context = ssl.create_default_context(cafile=self.ca)
        if login.certificate:
            context.load_cert_chain(login.certificate, login.key)
        return context

    def _unpack(self, kubeconfig: str) -> Login:
        user = yaml.safe_load(kubeconfig)["users"][0]["user"]
        folder = Path(tempfile.mkdtemp(prefix="user-", dir=self.directory))
        for part in "certificate", "key":
            (folder / part).write_bytes(base64.b64decode(user[f"client-{part}-data"]))
        return Login(folder / "certificate", folder / "key")
