"""Starts kubefront or a peer, and reads its CPU time and memory."""

import contextlib
import re
import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, Iterator, Mapping, Sequence, TypeVar

from driver import machine, newer_peers
from driver.stage import Stage
from support.clients import connect
from support.pki import KeyPair
from support.ports import free_address, split_address
from support.process import Command, Daemon, run

OTHER_BUILD = "other-build"
NAMES = {"kubefront": "kubefront", OTHER_BUILD: "The other build",
         "haproxy": "HAProxy", "nginx": "nginx", "nghttpx": "nghttpx"}
USUAL = ["kubefront", *(peer + suffix for suffix in ("", newer_peers.SUFFIX)
                        for peer in ("haproxy", "nginx", "nghttpx"))]
CONFIGS = Path(__file__).resolve().parents[1] / "peers"
T = TypeVar("T")


@dataclass(frozen=True)
class Role:
    """What a proxy is asked to do. Peers are tuned for it; kubefront reads only the first three."""

    passthrough: bool = False
    workers: int = 1
    config: str = ""  # further keys for kubefront's file
    certificates: bool = False
    lists: bool = False
    faults: bool = False
    takeover: bool = False
    by_name: str = ""  # the name by which it must choose its backend


@dataclass(frozen=True)
class Upstream:
    addresses: Sequence[str]
    pki: Path
    client: KeyPair  # shows that the proxy is ready


@dataclass(frozen=True)
class Proxy:
    address: str
    pids: list[int]

    def cpu_seconds(self) -> float:
        return machine.cpu_seconds(self.pids)

    def pss_kib(self) -> int:
        return machine.pss_kib(self.pids)


def program_of(name: str) -> str:
    return "kubefront" if name == OTHER_BUILD else name.removesuffix(newer_peers.SUFFIX)


def is_peer(name: str) -> bool:
    return program_of(name) != "kubefront"


def best_versions(results: Mapping[str, T], cost: Callable[[T], float],
                  order: Iterable[str] = NAMES) -> dict[str, T]:
    """Of each peer's versions, keeps the cheaper one under the program's name."""
    best = {program_of(name) if is_peer(name) else name: results[name]
            for name in sorted(results, key=lambda name: cost(results[name]), reverse=True)}
    return {name: best[name] for name in order if name in best}


def _peer_program(name: str) -> Command:
    if name.endswith(newer_peers.SUFFIX):
        return newer_peers.command(program_of(name))
    return [name]


def versions(stage: Stage) -> dict[str, str]:
    def version(name: str) -> str:
        binary = Path(program_of(name)) if is_peer(name) else stage.settings.kubefront
        done = run([*_peer_program(name), "-v"] if is_peer(name) else [binary, "--version"])
        is_newer = name.endswith(newer_peers.SUFFIX)
        number = re.findall(r"\d+\.\d+\.\d+", done.stdout + done.stderr)[0]
        library = machine.tls_library(newer_peers.CRYPTO_LIBRARY if is_newer else binary)
        return f"{number} on {library}"

    return {name: version(name) for name in stage.settings.proxies if name != OTHER_BUILD}


def static_upstream(stage: Stage, *addresses: str) -> Upstream:
    return Upstream(addresses, stage.pki.folder, stage.pki.ca.client("bench", ["bench"]))


def fill_template(template: str, values: Mapping[str, object], backends: Sequence[str]) -> str:
    """Replaces @name@, keeps an `.if @name@` block if true, and repeats lines for each backend."""
    def replace(line: str, known: Mapping[str, object]) -> str:
        return re.sub(r"@(\w+)@", lambda match: str(known[match[1]]), line)

    template = re.sub(r"^\.if @(\w+)@\n(.*?)^\.endif\n",
                      lambda match: match[2] if values[match[1]] else "", template,
                      flags=re.MULTILINE | re.DOTALL)
    lines = []
    for line in template.splitlines(keepends=True):
        for index, backend in enumerate(backends if "@backend" in line else backends[:1]):
            host, port = split_address(backend)
            lines.append(replace(line, {**values, "index": index, "backend": backend,
                                        "backend_host": host, "backend_port": port}))
    return "".join(lines)


def _kubefront_command(stage: Stage, name: str, address: str, upstream: Upstream,
                       role: Role) -> Command:
    config = stage.folder("config") / "kubefront.yaml"
    config.write_text(role.config)
    binary = stage.settings.other_build if name == OTHER_BUILD else None
    return [binary or stage.settings.kubefront, "run", "--config", config,
            "--listen", address, "--admin", free_address(),
            "--pki", upstream.pki, "--workers", str(role.workers),
            "--mode", "passthrough" if role.passthrough else "terminate",
            *(word for backend in upstream.addresses for word in ("--backend", backend))]


def _peer_command(name: str, folder: Path, address: str, upstream: Upstream, role: Role) -> Command:
    program = program_of(name)
    kind = "-sni" if role.by_name else "-tcp" if role.passthrough else ""
    template = {"haproxy": f"haproxy{kind}.cfg", "nginx": "nginx.conf",
                "nghttpx": "nghttpx.conf"}[program]
    host, port = split_address(address)
    values = {**vars(role), "listen": address, "listen_host": host, "listen_port": port,
              "pki": upstream.pki, "folder": folder}
    config = folder / template
    config.write_text(fill_template((CONFIGS / template).read_text(), values, upstream.addresses))
    # HAProxy wants a certificate and its key in one file.
    for pair in "server", "front-proxy-client":
        (folder / f"{pair}.pem").write_text("".join(
            (upstream.pki / f"{pair}.{part}").read_text() for part in ("crt", "key")))
    arguments: dict[str, Command] = {"haproxy": ["-db", "-f", config],
                                     "nginx": ["-e", "stderr", "-p", folder, "-c", config],
                                     "nghttpx": ["--conf", config]}
    return ["env", f"OPENSSL_CONF={CONFIGS / 'openssl.cnf'}", *_peer_program(name),
            *arguments[program]]


@contextlib.contextmanager
def running(stage: Stage, name: str, upstream: Upstream, role: Role = Role()) -> Iterator[Proxy]:
    """With one worker, the proxy has a core to itself."""
    def answers() -> bool:
        with connect("h2", address, upstream.pki / "ca.crt", certificate=upstream.client,
                     name=role.by_name) as client:
            return client.get("/readyz").status == 200

    address, folder = free_address(), stage.folder(name)
    command = (_peer_command(name, folder, address, upstream, role) if is_peer(name)
               else _kubefront_command(stage, name, address, upstream, role))
    cores = [machine.PROXY_CORE] if role.workers == 1 and not role.faults else machine.CORES
    with Daemon(["taskset", "--cpu-list", ",".join(map(str, cores)), *command],
                folder / "log") as daemon:
        try:
            daemon.wait_for(answers, f"{name} to answer", 30)
            yield Proxy(address, machine.family(daemon.process.pid))
        except Exception as error:
            error.add_note(f"{name}'s log ends:\n{daemon.log()[-1500:]}")
            raise
        finally:
            # nginx's worker would survive a SIGKILL, and a training build writes its profile as
            # it exits. A second signal makes kubefront stop at once.
            if program_of(name) in ("nginx", "kubefront"):
                daemon.signal(signal.SIGTERM)
                daemon.signal(signal.SIGINT)
                daemon.wait()
