"""The table of the shell's `top`."""

from typing import Any

from zcube.testbed.io.units import format_rate, format_size

_TOP_PORTS = 12


def busiest_ports(before: list[dict[str, Any]], now: list[dict[str, Any]], interval_s: float) -> str:
    """From two readings of `LiveFabric.ports`."""
    rows = [
        (
            new["queued_bytes"],
            8 * (new["sent_bytes"] - old["sent_bytes"]) / interval_s,
            new["pauses"] - old["pauses"],
            new,
        )
        for old, new in zip(before, now, strict=True)
    ]
    busiest = sorted((row for row in rows if any(row[:3])), key=lambda row: row[:3], reverse=True)[:_TOP_PORTS]
    lines = [f"{'Port':<26}{'Rate':>11}{'Pauses':>8}{'Drops':>7}{'Queued':>9}"]
    for queued, rate_bps, pauses, port in busiest:
        name, bar = f"{port['port']} → {port['to']}", "█" * round(16 * queued / (busiest[0][0] or 1))
        lines.append(
            f"{name:<26}{format_rate(rate_bps, 3):>11}{pauses:>8}{port['drops']:>7}{format_size(queued):>9} {bar}"
        )
    return "\n".join(lines if busiest else ["Every port is idle."])
