"""A program in a real terminal, which is tmux."""

import shlex
from pathlib import Path

from support.process import Command, Daemon, run
from support.wait import wait_for


class Terminal:
    """Runs inside `with`. When the command ends, the screen shows `exit code N`."""

    def __init__(self, folder: Path, command: Command, columns: int = 100, rows: int = 24) -> None:
        self._tmux: Command = ["tmux", "-u", "-f", "/dev/null", "-S", folder / "tmux"]
        self._server = Daemon([*self._tmux, "-D"], folder / "tmux.log")
        self._server.wait_for((folder / "tmux").exists, "tmux")
        script = f'{shlex.join(map(str, command))}; echo "exit code $?"; read -r _'
        self.command("new-session", "-d", "-x", str(columns), "-y", str(rows), "sh", "-c", script)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self._server.kill()

    def command(self, *arguments: str) -> str:
        return run([*self._tmux, *arguments]).stdout

    def press(self, *keys: str) -> None:
        self.command("send-keys", *keys)

    def wait_text(self, text: str) -> str:
        """Returns the screen."""
        def screen() -> str:
            return self.command("capture-pane", "-p")
        try:
            return wait_for(lambda: shown if text in (shown := screen()) else None, repr(text))
        except AssertionError as error:
            raise AssertionError(f"{error}\n{screen()}") from None
