"""The process behind `support.kubelet`: python3 -m support.kubelet_server PORT PKI LOG_FILE."""

import asyncio
import contextlib
import json
import ssl
import sys
from pathlib import Path
from typing import Awaitable
from urllib.parse import parse_qs, urlsplit

from support.spdy import Session, Stream

Query = dict[str, list[str]]


async def copy_out(source: asyncio.StreamReader, stream: Stream) -> None:
    while data := await source.read(32768):
        await stream.send(data)
    await stream.send(b"", end=True)


async def copy_in(stream: Stream, sink: asyncio.StreamWriter) -> None:
    with contextlib.closing(sink), contextlib.suppress(ConnectionError):
        while data := await stream.incoming.read(32768):
            sink.write(data)
            await sink.drain()


def exit_status(code: int) -> object:
    if code == 0:
        return {"status": "Success"}
    return {"status": "Failure", "reason": "NonZeroExitCode",
            "details": {"causes": [{"reason": "ExitCode", "message": str(code)}]}}


async def execute(session: Session, query: Query) -> None:
    """Runs the command on this machine. `attach` names none, and gets `cat`."""
    status = await session.opened.get()
    streams = {name: await session.opened.get()
               for name in ("input", "output", "error") if query.get(name) == ["1"]}
    stdin, stdout, stderr = (
        asyncio.subprocess.PIPE if name in streams else asyncio.subprocess.DEVNULL
        for name in ("input", "output", "error"))
    child = await asyncio.create_subprocess_exec(*query.get("command", ["cat"]), stdin=stdin,
                                                 stdout=stdout, stderr=stderr)
    feeding = asyncio.create_task(copy_in(streams["input"], child.stdin)) if child.stdin else None
    try:
        outputs = {"output": child.stdout, "error": child.stderr}
        await asyncio.gather(*(copy_out(pipe, streams[name])
                               for name, pipe in outputs.items() if pipe))
        await status.send(json.dumps(exit_status(await child.wait())).encode(), end=True)
    finally:
        if feeding:
            feeding.cancel()
        if child.returncode is None:
            child.kill()


async def forward_ports(session: Session) -> None:
    """Every port echoes, to one connection at a time."""
    while True:
        errors, data = await session.opened.get(), await session.opened.get()
        await copy_out(data.incoming, data)
        await errors.send(b"", end=True)


async def send_log(writer: asyncio.StreamWriter, path: Path, follow: bool) -> None:
    writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n")
    with path.open("rb") as log:
        while (data := log.read(65536)) or follow:
            writer.write(data)
            await writer.drain()
            await asyncio.sleep(0 if data else 0.02)


async def until_either(*jobs: Awaitable[object]) -> None:
    done, pending = await asyncio.wait([asyncio.ensure_future(job) for job in jobs],
                                       return_when=asyncio.FIRST_COMPLETED)
    for task in pending:
        task.cancel()
    for task in done:
        task.result()


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, log: Path) -> None:
    url = urlsplit((await reader.readuntil(b"\r\n\r\n")).decode().split()[1])
    action, query = url.path.split("/")[1], parse_qs(url.query)
    if action == "containerLogs":
        await until_either(send_log(writer, log, query.get("follow") == ["true"]), reader.read())
        return
    protocol = "portforward.k8s.io" if action == "portForward" else "v4.channel.k8s.io"
    writer.write("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"
                 f"X-Stream-Protocol-Version: {protocol}\r\n\r\n".encode())
    session = Session(reader, writer)
    job = forward_ports(session) if action == "portForward" else execute(session, query)
    await until_either(session.receive(), job)


async def serve(port: int, pki: Path, log: Path) -> None:
    # It runs commands, so only a holder of this cluster's certificates may connect.
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pki / "ca.crt")
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(pki / "apiserver.crt", pki / "apiserver.key")

    async def on_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            await answer(reader, writer, log)

    server = await asyncio.start_server(on_connection, "127.0.0.1", port, ssl=context)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3])))
