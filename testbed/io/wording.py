"""Numbers and lists, as they read in a sentence."""

from collections.abc import Sequence


def percent(share: float) -> str:
    return f"{share:,.1%}" if share < 0.1 else f"{share:,.0%}"


def significant(value: float | None, digits: int = 3) -> str:
    return "–" if value is None else f"{value:,.0f}" if abs(value) >= 10**digits - 0.5 else f"{value:.{digits}g}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{('es' if noun.endswith('ch') else 's') * (number != 1)}"


def listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def some(items: Sequence[str], most: int = 8) -> str:
    return listed(items if len(items) <= most else [*items[: most - 1], f"{len(items) - most + 1:,} more"])


def signed(change: float) -> str:
    return f"{change:+.1%}".replace("-0.0%", "+0.0%").replace("-", "−")


def between(low: float, high: float) -> str:
    return signed(low) if signed(low) == signed(high) else f"{signed(low)} to {signed(high)}"
