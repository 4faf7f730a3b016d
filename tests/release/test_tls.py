"""The key exchange that the shipped binary agrees on, with Go on both sides of it."""

import contextlib
import re
import socket
import threading

from support import dist
from support.ports import split_address
from support.proxy import front

X25519MLKEM768 = 0x11EC


def chosen_group(server_hello):
    """From the key_share extension: type 51, its length, and the group."""
    return int.from_bytes(re.search(rb"\x00\x33..(..)", server_hello[76:], re.DOTALL)[1], "big")


@contextlib.contextmanager
def observed(address):
    """Gives an address that leads to `address`, and what that sends on each connection."""
    answers = []

    def copy(source, sink, seen):
        with contextlib.suppress(OSError), source:
            while data := source.recv(65536):
                seen.extend(data)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.create_connection(split_address(address))
                answers.append(bytearray())
                for ends in (near, far.dup(), bytearray()), (far, near.dup(), answers[-1]):
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", answers


def test_kubectl_and_the_apiserver_get_the_post_quantum_key_exchange(cluster, tmp_path):
    program = dist.AMD64.unpack("tar.gz", tmp_path) / "bin/kubefront"
    with (observed(cluster.addresses[0]) as (backend, from_apiserver),
          front(cluster, {"backends": [backend]}, executable=program) as proxy,
          observed(proxy.address) as (address, from_kubefront)):
        cluster.kubectl(address).run("get", "--raw=/openapi/v2", "--tls-server-name=10.0.0.2")
    assert {chosen_group(each) for each in from_kubefront} == {X25519MLKEM768}
    # The short ones include kubefront's tries of each suite and curve.
    assert chosen_group(max(from_apiserver, key=len)) == X25519MLKEM768


def test_the_hosts_openssl_settings_are_not_read(cluster, tmp_path):
    """Enterprise Linux has some that only its own OpenSSL knows."""
    program = dist.AMD64.unpack("tar.gz", tmp_path) / "bin/kubefront"
    settings = tmp_path / "openssl.cnf"
    settings.write_text("config_diagnostics = 1\nopenssl_conf = init\n[init]\nalg_section = own\n"
                        "[own]\nrh-allow-sha1-signatures = no\n")
    with front(cluster, executable=program, env={"OPENSSL_CONF": str(settings)}) as proxy:
        cluster.kubectl(proxy.address).run("get", "namespaces", "--tls-server-name=10.0.0.2")
