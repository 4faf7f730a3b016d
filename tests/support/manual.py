"""The manual's code blocks, which tests run so that the two cannot drift apart."""

import re
import textwrap
from dataclasses import dataclass

from support.process import SOURCE_DIR


@dataclass(frozen=True)
class Block:
    text: str

    @property
    def hosts(self) -> list[str]:
        """Those of a first line such as `# on cp2, cp3`."""
        first = self.text.splitlines()[0]
        assert first.startswith("# on "), f"no host is named for:\n{self.text}"
        return first.removeprefix("# on ").split(", ")

    @property
    def commands(self) -> list[str]:
        return [line for line in self.text.replace("\\\n", "").splitlines() if line[0] != "#"]


def blocks(page: str, heading: str = "", language: str = "sh") -> list[Block]:
    """Those of a page in docs/, or of one section with its subsections."""
    text = (SOURCE_DIR / "docs" / page).read_text()
    if heading:
        start = re.search(rf"^(#+) {re.escape(heading)}$", text, re.MULTILINE)
        assert start, f"{page} has no section {heading!r}"
        # A line with a single # may be a comment in a block.
        text = re.split(rf"\n#{{2,{max(2, len(start[1]))}}} ", text[start.end():])[0]
    return [Block(textwrap.dedent(each))
            for each in re.findall(rf"```{language}\n(.*?) *```", text, re.DOTALL)]
