"""The cluster of the differential test, and its users, none of whom is privileged."""

import contextlib
import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.clients import Client, connect
from support.cluster import Cluster
from support.custom_resources import CustomResource
from support.issuer import Issuer
from support.pki import KeyPair, Pki
from support.proxy import front
from support.release import has
from support.wait import wait_for

MAPS = "/api/v1/namespaces/default/configmaps"
WATCHED = "/api/v1/namespaces/kube-public/configmaps"


@dataclass(frozen=True)
class Persona:
    login: str
    protocol: str
    encoding: str


class World:
    """The last apiserver is never harmed. It is the oracle, and a backend like the others."""

    def __init__(self, directory: Path, stack: contextlib.ExitStack) -> None:
        self.issuer = Issuer(Pki(directory / "issuer"))
        stack.enter_context(self.issuer)
        self.encodings = ["application/json", "application/vnd.kubernetes.protobuf"]
        flags: dict[str, object] = {**self.issuer.flags(directory, "oidc:")}
        if has("cbor"):
            self.encodings.append("application/cbor")
            flags["feature-gates"] = "CBORServingAndStorage=true"
        self.cluster = stack.enter_context(Cluster(directory / "cluster", flags=flags))
        self.oracle = self.cluster.apiservers[-1]
        self.versions: list[str] = []  # after each change to the two watched objects
        self.crashes = 0  # odd during one
        self.widgets = CustomResource(self.cluster)
        self.widgets.create("watched")
        self._make_users()
        self.proxy = stack.enter_context(front(self.cluster, {"workers": 8}))
        self.proxy.wait_state("ready")

    def persona(self, chance: random.Random) -> Persona:
        return Persona(chance.choice(list(self._logins)), chance.choice(["h2", "http/1.1"]),
                       chance.choice(self.encodings))

    def connect(self, persona: Persona, direct: bool) -> Client:
        address = self.oracle.address if direct else self.proxy.address
        return connect(persona.protocol, address, self.cluster.ca, **self._logins[persona.login])

    def change(self) -> None:
        """The Nth change carries the text `mark-N;`, which is the same in every encoding."""
        data = {"text": f"mark-{len(self.versions)};"}
        self.oracle.api("PATCH", f"{self.widgets.path}/watched", {"spec": data})
        changed = self.oracle.api("PATCH", f"{WATCHED}/watched", {"data": data})
        self.versions.append(changed["metadata"]["resourceVersion"])

    def _make_users(self) -> None:
        self.cluster.grant(
            "maps", {"kind": "Group", "name": "system:authenticated"},
            {"apiGroups": ["*"], "resources": ["configmaps", "widgets"], "verbs": ["*"]})
        for path, name in (MAPS, "fixed"), (MAPS, "written"), (WATCHED, "watched"):
            self.oracle.api("POST", path,
                            {"metadata": {"name": name}, "data": {"text": json.dumps([name])}})
        self.change()
        authority = KeyPair.load(self.cluster.ca, self.cluster.pki / "ca.key")
        self._logins: dict[str, dict[str, Any]] = {}
        for n in range(2):
            self._logins[f"certificate {n}"] = {"certificate": authority.client(f"user-{n}")}
            self._logins[f"account {n}"] = {"token": self.cluster.token(f"account-{n}")}
            self._logins[f"oidc {n}"] = {"token": self.issuer.token(f"person-{n}")}
        for login in self._logins.values():
            for address in self.cluster.addresses:
                wait_for(lambda: self._may_read(address, login), "the users to have their rights")

    def _may_read(self, address: str, login: dict[str, Any]) -> bool:
        with connect("http/1.1", address, self.cluster.ca, **login) as client:
            return client.get(MAPS).status == 200
