"""Random commands, kills, partitions and empty state folders end in the state that the commands
asked for, on hosts whose clocks differ by minutes. PEERS_SEED and PEERS_STEPS choose another run.
"""

import contextlib
import json
import os
import random
import shutil

from support import netns
from support.backend import Backend
from support.control import command
from support.fleet import held, instance, skewed, wait_linked
from support.rig import Rig
from support.wait import wait_for

SWITCH = "10.0.0.1"
HOSTS = ["10.0.0.11", "10.0.0.12", "10.0.0.13"]
SKEWS = [0, 420, -300]
# Two of three, so that no drain is refused as the last.
DRAINABLE = 2


class Site:
    def __init__(self, stack, folder, chance):
        self.chance = chance
        self.asked = set()
        self.down = set()
        self.cut = {}
        switch = stack.enter_context(netns.isolated())
        switch.ip("link add switch up type bridge")
        switch.ip(f"address add {SWITCH}/24 dev switch")
        rig = Rig(folder, backends=0)
        rig.backends = [stack.enter_context(Backend(rig.pki, SWITCH)) for _ in range(DRAINABLE + 1)]
        self.backends = [backend.address for backend in rig.backends]
        self.hosts, self.proxies = [], []
        for n, address in enumerate(HOSTS):
            self.hosts.append(host := stack.enter_context(netns.Namespace()))
            switch.ip(f"link add port{n} type veth peer name eth0 netns {host.path}")
            switch.ip(f"link set port{n} up master switch")
            host.ip(f"address add {address}/24 dev eth0")
            host.ip("link set eth0 up")
            # Each names only its neighbour.
            self.proxies.append(proxy := instance(
                rig, [HOSTS[n - 1]], {"listen": "0.0.0.0:6443", "admin": f"{address}:9443"},
                env=skewed(SKEWS[n]), wrapper=["nsenter", f"--net={host.path}"]))
            stack.enter_context(proxy)

    def give_command(self, n):
        is_set = self.chance.random() < 0.5
        kind, subject = self.chance.choice(["block", "throttle", "drain"]), self.chance.randrange(2)
        name = self.backends[subject]
        if kind == "drain":
            arguments = [name, *["--timeout", "1ms"] * is_set]
        else:
            arguments = ["--user", f"user-{subject}", "-o", "json",
                         *["--rate", "5"] * (is_set and kind == "throttle")]
        done = command(self.proxies[n], kind if is_set else "un" + kind, *arguments, check=False)
        if kind != "drain":
            name = json.loads(done.stdout)["name"]
        self.asked.add(name) if is_set else self.asked.discard(name)
        assert (name in held(self.proxies[n])) == is_set, done
        return kind, is_set, name, done.returncode

    def kill(self, n):
        self.proxies[n].daemon.kill()
        self.down.add(n)

    def start(self, n):
        self.down.remove(n)
        self.proxies[n].start()

    def wipe(self, n):
        """What only this one knows would be lost for good, so the others hear of it first."""
        self.heal()
        self.kill(n)
        shutil.rmtree(self.proxies[n].config["state_dir"])
        if self.chance.random() < 0.5:
            self.partition(n)
        self.start(n)

    def partition(self, n):
        if self.cut.pop(n, None) is not None:
            return self.hosts[n].nft("flush ruleset")
        others = [host for host in HOSTS if host != HOSTS[n]]
        self.cut[n] = self.chance.sample(others, self.chance.choice([1, 2, 2]))
        self.hosts[n].nft("add table ip cut\n"
                          "add chain ip cut in { type filter hook input priority 0; }\n"
                          "add chain ip cut out { type filter hook output priority 0; }\n"
                          f"add rule ip cut in ip saddr {{ {', '.join(self.cut[n])} }} drop\n"
                          f"add rule ip cut out ip daddr {{ {', '.join(self.cut[n])} }} drop")

    def heal(self):
        for n in list(self.cut):
            self.partition(n)
        for n in list(self.down):
            self.start(n)
        wait_linked(*self.proxies)
        wait_for(lambda: all(held(each) == self.asked for each in self.proxies),
                 f"all to hold {self.asked}")
        # This returns when all have saved.
        command(self.proxies[0], "unblock", "--user", "nobody")

    def step(self):
        n = self.chance.randrange(len(HOSTS))
        if n in self.down:
            return "start", n, self.start(n)
        action, = self.chance.choices([self.give_command, self.kill, self.partition, self.wipe],
                                      [12, 2, 3, 1])
        return action.__name__, n, action(n)


def test_all_end_in_the_state_that_the_commands_asked_for(tmp_path):
    seed = int(os.environ.get("PEERS_SEED", 1))
    with contextlib.ExitStack() as stack:
        site = Site(stack, tmp_path, random.Random(seed))
        site.heal()
        for _ in range(int(os.environ.get("PEERS_STEPS", 30))):
            print(*site.step())
        site.heal()
        assert [held(each) for each in site.proxies] == [site.asked] * len(HOSTS)
