"""A CRD on a real cluster."""

import itertools
from typing import Any

from support.cluster import Cluster
from support.wait import wait_for

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_serials = itertools.count()


def _versions(fields: tuple[str, ...]) -> list[Any]:
    spec = {"type": "object", "properties": {field: {"type": "string"} for field in fields}}
    return [{"name": "v1", "served": True, "storage": True, "schema": {
        "openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}}]


class CustomResource:
    """Cluster-wide `widgets` in a new group. Their `spec` has a `text`."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.group = f"group-{next(_serials)}.example.com"
        self.path = f"/apis/{self.group}/v1/widgets"
        self.definition = f"{DEFINITIONS}/widgets.{self.group}"
        self.api_service = f"/apis/apiregistration.k8s.io/v1/apiservices/v1.{self.group}"
        cluster.api("POST", DEFINITIONS, {
            "metadata": {"name": f"widgets.{self.group}"},
            "spec": {"group": self.group, "scope": "Cluster", "versions": _versions(("text",)),
                     "names": {"plural": "widgets", "kind": "Widget"}}})
        self.wait_until_cached()

    def wait_until_cached(self) -> None:
        """An apiserver starts its cache at the first request, and refuses watches meanwhile."""
        for apiserver in self._cluster.apiservers:
            wait_for(lambda: apiserver.request("GET", f"{self.path}?resourceVersion=0")[0] == 200,
                     "the custom resource's cache")

    def version(self) -> str:
        return str(self._cluster.api("GET", self.path)["metadata"]["resourceVersion"])

    def create(self, name: str, **spec: str) -> None:
        self._cluster.api("POST", self.path, {"apiVersion": f"{self.group}/v1", "kind": "Widget",
                                              "metadata": {"name": name}, "spec": spec})

    def set_fields(self, *fields: str) -> None:
        self._cluster.api("PATCH", self.definition, {"spec": {"versions": _versions(fields)}})
