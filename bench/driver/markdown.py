"""Small pieces of the report's text."""

from typing import Iterable, Sequence


def grid(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table, or nothing if it has no rows."""
    lines = [f"| {' | '.join(row)} |" for row in rows]
    head = [f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
    return "\n".join(head + lines) if lines else ""


def paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)


def figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:#.3g}"


def ratio(middle: float, low: float, high: float) -> str:
    return f"{middle:.2f}× ({low:.2f} to {high:.2f})"
