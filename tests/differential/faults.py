"""What one apiserver suffers. Each fault lasts for its `with`, and then is mended."""

import contextlib
from typing import Callable, Iterator

from differential.world import World
from support.apiserver import Apiserver, Flags
from support.cache_link import CacheLink
from support.control import command


def _kill(world: World, victim: Apiserver) -> None:
    world.crashes += 1
    victim.kill()
    world.crashes += 1


@contextlib.contextmanager
def _running_with(victim: Apiserver, flags: Flags) -> Iterator[None]:
    victim.restart(flags)
    yield
    victim.restart()


@contextlib.contextmanager
def crash(world: World, victim: Apiserver) -> Iterator[None]:
    _kill(world, victim)
    yield
    victim.start()


def no_rbac(_: World, victim: Apiserver) -> contextlib.AbstractContextManager[None]:
    """It answers as one that has not loaded RBAC yet."""
    return _running_with(victim, {"authorization-mode": "Node"})


def other_front_proxy_ca(world: World,
                         victim: Apiserver) -> contextlib.AbstractContextManager[None]:
    return _running_with(
        victim, {"requestheader-client-ca-file": world.cluster.pki / "etcd/ca.crt"})


@contextlib.contextmanager
def issuer_away(world: World, victim: Apiserver) -> Iterator[None]:
    world.issuer.kill()
    victim.restart()
    yield
    world.issuer.start()
    victim.restart()


@contextlib.contextmanager
def cache_stalls(_: World, victim: Apiserver) -> Iterator[None]:
    with CacheLink(str(victim.flags["etcd-servers"])) as link:
        with _running_with(victim, {"etcd-servers": link.url}), link.stalled():
            yield


@contextlib.contextmanager
def crash_with_the_others_drained(world: World, victim: Apiserver) -> Iterator[None]:
    others = [each.address for each in world.cluster.apiservers if each is not victim]
    for address in others:
        command(world.proxy, "drain", address, "--timeout", "60s")
    with crash(world, victim):
        yield
        for address in others:
            command(world.proxy, "undrain", address)


Fault = Callable[[World, Apiserver], contextlib.AbstractContextManager[None]]
ALL: dict[str, Fault] = {
    "crash": crash, "no RBAC": no_rbac, "other front-proxy CA": other_front_proxy_ca,
    "issuer away": issuer_away, "cache stalls": cache_stalls,
    "crash with the others drained": crash_with_the_others_drained}
