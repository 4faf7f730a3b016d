"""Child processes that never outlive us, even when we are killed."""

import contextlib
import functools
import os
import signal
import subprocess
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Sequence, TypeVar

from support.wait import wait_for

T = TypeVar("T")
Command = Sequence[str | Path]
SOURCE_DIR = Path(__file__).resolve().parents[2]


@functools.cache
def _guard() -> "subprocess.Popen[bytes]":
    """Leads our children's process group, and kills it when our end of its stdin closes."""
    # The group gets SIGHUP if we die while one of its members is stopped.
    return subprocess.Popen(["sh", "-c", "trap '' HUP; read -r _; kill -KILL 0"], process_group=0,
                            stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                            stderr=subprocess.DEVNULL)


def spawn(command: Command, **options: Any) -> "subprocess.Popen[Any]":
    """subprocess.Popen, for a child that ends when we do, along with its own children."""
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.Popen(command, process_group=_guard().pid, **options)


def run(command: Command, check: bool = True, stdin: str = "", timeout: float = 120,
        **options: Any) -> "subprocess.CompletedProcess[str]":
    """Runs a command to its end. With `check`, a failure raises, and shows the output."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=timeout,
                          process_group=_guard().pid, **options)
    if check and done.returncode != 0:
        raise AssertionError(f"{' '.join(map(str, command))} exited {done.returncode}:\n"
                             f"{done.stdout}{done.stderr}")
    return done


@functools.cache
def program(name: str) -> Path:
    """The path of etcd, Helm or a Kubernetes program, which is installed if need be."""
    options = {"kube-controller-manager": ["--controllers"], "kube-scheduler": ["--controllers"],
               "helm": ["--helm"]}
    return _installed(*options.get(name, [])) / name


@functools.cache
def _installed(*options: str) -> Path:
    folder = os.environ.get("KUBEFRONT_KUBERNETES") or subprocess.check_output(
        [SOURCE_DIR / "scripts/install-kubernetes", *options], text=True)
    return Path(folder.strip())


class Daemon:
    """A background program whose output is appended to a file."""

    def __init__(self, command: Command, log_path: Path,
                 env: Mapping[str, str] | None = None) -> None:
        self.log_path = log_path
        with log_path.open("ab") as log:
            self.process = spawn(command, stdout=log, stderr=log, env={**os.environ, **(env or {})})

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def signal(self, number: int) -> None:
        self.process.send_signal(number)

    def freeze(self) -> None:
        self.signal(signal.SIGSTOP)
        # On a busy machine its threads run on for a while after the signal was sent.
        if self.running:
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def thaw(self) -> None:
        self.signal(signal.SIGCONT)

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        self.freeze()
        try:
            yield
        finally:
            self.thaw()

    def wait(self, timeout: float = 90) -> int:
        return self.process.wait(timeout)

    def kill(self) -> None:
        self.process.kill()
        self.wait()

    def wait_for(self, condition: Callable[[], T | None], what: str, timeout: float = 120) -> T:
        """Like `wait.wait_for`, but gives up when the program ends, and shows its output."""
        def check() -> T | None:
            assert self.running, f"exit code {self.process.returncode} while waiting for {what}"
            return condition()

        try:
            return wait_for(check, what, timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log_path}:\n{self.log()[-4000:]}") from None
