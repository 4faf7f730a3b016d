"""Clients do the same work through kubefront and on a healthy apiserver, under partial faults."""

import collections
import contextlib
import random
import time
from pathlib import Path

from differential import faults
from differential.clients import Changer, Requester, Watcher
from differential.world import World
from support.wait import wait_for

REQUESTERS = 6
STEPS = 25  # of each requester, under each fault


def run(directory: Path, seed: int, seconds: float = 0) -> dict[str, int]:
    """Takes every fault once, and repeats that for `seconds`. Asserts that nothing was worse."""
    chance, deadline = random.Random(seed), time.monotonic() + seconds
    worse: list[str] = []
    counts: collections.Counter[str] = collections.Counter()
    with contextlib.ExitStack() as stack:
        world = World(directory, stack)
        watcher = Watcher(world, chance.getrandbits(32), worse)
        requesters = [Requester(world, chance.getrandbits(32), worse) for _ in range(REQUESTERS)]
        for worker in Changer(world, 0, worse), watcher, *requesters:
            stack.enter_context(worker)

        def carry_on(during: str) -> None:
            goals = [each.steps + STEPS for each in requesters]
            wait_for(lambda: worse or all(each.steps >= goal for each, goal in
                                          zip(requesters, goals)), f"requests {during}", 240)
            latest = len(world.versions) - 1
            wait_for(lambda: worse or watcher.reached >= latest, f"events {during}", 120)
            assert not worse, f"seed {seed}, {during}:\n" + "\n".join(worse[:10])

        while not counts or time.monotonic() < deadline:
            for name in chance.sample(list(faults.ALL), len(faults.ALL)):
                with faults.ALL[name](world, chance.choice(world.cluster.apiservers[:-1])):
                    carry_on(f"under '{name}'")
                world.proxy.wait_state("ready")
                # Without this it has no history of them, and the next fault may leave only it.
                world.widgets.wait_until_cached()
                carry_on(f"after '{name}'")
                counts[name] += 1
    return {**counts, "requests": sum(each.steps for each in requesters),
            "writes lost in a crash": sum(each.excused for each in requesters),
            "watches": watcher.opened, "changes": len(world.versions)}
