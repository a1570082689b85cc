"""The messages that the page is fed, whether from stored results or from a running fabric."""

import base64
import json
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from zcube.results.rows import TransferRow
from zcube.testbed.model.events import Change
from zcube.testbed.model.outcome import Outcome

Message = dict[str, Any]
State = Literal["replay", "running", "ended", "failed"]

MOST_TRANSFERS = 10_000  # of a track


def encode(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":"), allow_nan=False).encode()


def run_message(title: str, about: str, warnings: Sequence[str] = (), controls: bool = False) -> Message:
    return {"type": "run", "title": title, "about": about, "warnings": warnings, "controls": controls}


def state_message(state: State, text: str) -> Message:
    return {"type": "state", "state": state, "text": text}


def track_message(label: str, case: str, scene: dict[str, Any], **facts: object) -> Message:
    """A track is one case on one fabric. This message starts it, or starts it again."""
    return {"type": "track", "id": track_id(label, case), "label": label, "case": case, "scene": scene, **facts}


def update_message(track: str, end_s: float, **parts: object) -> Message:
    return {
        "type": "update",
        "id": track,
        "end": end_s,
        **{name: part for name, part in parts.items() if part is not None},
    }


def track_id(label: str, case: str) -> str:
    return f"{label}/{case}"


def load_series(ends_s: Iterable[float], loads: NDArray[Any]) -> dict[str, Any]:
    """`loads` is interval × port, as shares of the ports' rates. They are sent as whole percentages."""
    return _series(ends_s, np.rint(100 * loads).clip(0, 100).astype(np.uint8))


def queue_series(times_s: Iterable[float], queued_bytes: NDArray[Any]) -> dict[str, Any]:
    """`queued_bytes` is sample × port."""
    return _series(times_s, queued_bytes.astype("<f4"))


def transfer_entry(
    number: int,
    ends: tuple[str, str],
    size_bytes: int,
    start_s: float,
    paths: Iterable[tuple[int, ...]],
    result: Outcome | TransferRow,
    **details: object,
) -> dict[str, Any]:
    """Each path is its ports. Details that are zero, false or unknown are left out."""
    details |= {
        "waited": result.waited_s,
        "interruptions": result.interruptions,
        "cutOff": result.cut_off,
        "retransmissions": result.retransmissions,
    }
    return {
        "id": number,
        "src": ends[0],
        "dst": ends[1],
        "bytes": size_bytes,
        "start": start_s,
        "took": result.completion_s,
        "paths": list(map(list, dict.fromkeys(paths))),
        **{name: value for name, value in details.items() if value},
    }


def change_entry(description: str, change: Change) -> dict[str, Any]:
    return {"time": change.time_s, "what": description, "down": sorted(change.down), "slow": sorted(change.slowed_bps)}


def pause_entry(
    port: int, start_s: float, end_s: float, share: float, count: int, cause: int | None, root: int | None
) -> list[object]:
    """A list, since there may be very many. `cause` is the port that it waited for."""
    return [port, start_s, end_s, round(share, 3), count, cause, root]


def _series(times_s: Iterable[float], values: NDArray[Any]) -> dict[str, Any]:
    """Ports that have only zeros are left out."""
    ports = np.flatnonzero(values.any(axis=0))
    packed = base64.b64encode(np.ascontiguousarray(values[:, ports]).tobytes()).decode()
    return {"times": list(map(float, times_s)), "ports": ports.tolist(), "values": packed}
