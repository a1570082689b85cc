"""Every diagram, by the name of its file."""

from collections.abc import Callable
from pathlib import Path

from figures import collisions, dcqcn, kv_cache, pfc, result, wiring
from figures.drawing import Drawing

FOLDER = Path(__file__).resolve().parent.parent / "docs/figures"

FIGURES: dict[str, Callable[[], Drawing]] = {
    "prefill-decode": kv_cache.prefill_and_decode,
    "roft": wiring.roft,
    "ecmp-collision": collisions.ecmp_collision,
    "zcube-wiring": wiring.zcube_wiring,
    "zcube-paths": wiring.zcube_paths,
    "transpose": collisions.transpose,
    "pfc": pfc.pauses,
    "dcqcn": dcqcn.queue_and_rates,
    "result": result.completion_times,
}
