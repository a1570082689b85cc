"""The study of cost: tokens per second per dollar, for each size and each limit on the time per output token."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from zcube.testbed.io.settings import S
from zcube.testbed.io.text_table import time_cell
from zcube.testbed.io.units import format_time
from zcube.testbed.io.wording import counted, listed
from zcube.testbed.statistics.ranking import RESOLUTION
from zcube.traffic.workloads.moe.settings import Study
from zcube.traffic.workloads.moe.study_results import (
    CostStudy,
    Gain,
    Sensitivity,
    StudyRow,
    ThinnerLinkGain,
    gain_range,
)
from zcube.traffic.workloads.moe.system import System


def run_study(systems: Mapping[str, System], settings: Study) -> CostStudy:
    limits_s = settings.tpot_limits_s
    rows = _rows(systems, limits_s)
    without_nics = {label: system for label, system in systems.items() if not system.has_nics}
    swept = [
        row
        for share in sorted({*settings.link_shares} - {1.0})
        for row in _rows({label: replace(system, link_share=share) for label, system in without_nics.items()}, limits_s)
    ]
    rows, swept = _with_pareto(rows, swept), _with_pareto(swept, rows)
    study = CostStudy(
        gpu_usd=next(iter(systems.values())).decoder.gpu.usd,
        exchanges={label: {str(part): lines for part, lines in systems[label].exchanges.items()} for label in systems},
        rows=rows,
        swept=swept,
        against_scale_up=_against_scale_up(rows),
        against_best_scale_up=_against_scale_up([row for row in rows + swept if row.link_share <= 1]),
        thinner=list(_thinner(rows + swept)),
        sensitivity=[
            Sensitivity(change=name, winners=_winners(changed), against_scale_up=_against_scale_up(changed))
            for name, change in _changed_assumptions()
            for changed in [_rows({label: change(system) for label, system in systems.items()}, limits_s)]
        ],
        finding="",
    )
    return study.model_copy(update={"finding": _finding(study)})


def _rows(systems: Mapping[str, System], limits_s: Sequence[float]) -> list[StudyRow]:
    rows = [
        StudyRow(
            gpus=system.decoder.gpus,
            tpot_limit_s=limit_s,
            fabric=label,
            type=system.kind,
            switchless=system.switchless,
            has_nics=system.has_nics,
            link_share=system.link_share,
            rate_bps=system.rate_bps,
            pareto=False,
            **dict(system.best_batch(limit_s)),
        )
        for limit_s in limits_s
        for label, system in systems.items()
    ]
    return sorted(rows, key=_size_and_limit)


def _size_and_limit(row: StudyRow) -> tuple[int, float]:
    return row.gpus, row.tpot_limit_s


def _groups(rows: Sequence[StudyRow]) -> dict[tuple[int, float], list[StudyRow]]:
    """The rows that compete with each other."""
    groups: dict[tuple[int, float], list[StudyRow]] = {}
    for row in rows:
        groups.setdefault(_size_and_limit(row), []).append(row)
    return groups


def _with_pareto(rows: list[StudyRow], others: list[StudyRow]) -> list[StudyRow]:
    """The rows, with those marked that nothing among them or the others dominates."""
    groups = _groups(rows + others)

    def on_front(row: StudyRow) -> bool:
        return bool(row.batch) and not any(_dominates(rival, row) for rival in groups[_size_and_limit(row)])

    return [row.model_copy(update={"pareto": on_front(row)}) for row in rows]


def _dominates(a: StudyRow, b: StudyRow) -> bool:
    gains = b.usd_per_gpu - a.usd_per_gpu, a.tokens_per_s_per_gpu - b.tokens_per_s_per_gpu
    return min(gains) >= 0 and max(gains) > 0


def _winners(rows: Sequence[StudyRow]) -> dict[str, int]:
    """How often each type of fabric is the most cost-effective, and how often there is a tie."""
    winners: Counter[str] = Counter()
    for group in _groups(rows).values():
        if best := max(row.tokens_per_s_per_usd for row in group):
            types = {row.type for row in group if row.tokens_per_s_per_usd >= (1 - RESOLUTION) * best}
            winners[types.pop() if len(types) == 1 else "a tie"] += 1
    return dict(winners.most_common())


def _against_scale_up(rows: Sequence[StudyRow]) -> list[Gain]:
    """The best switchless fabric's gain over the best scale-up one, wherever both meet the limit."""
    gains = []
    for (gpus, limit_s), group in _groups(rows).items():
        switchless = max((row.tokens_per_s_per_usd for row in group if row.switchless), default=0)
        scale_up = max((row.tokens_per_s_per_usd for row in group if row.type == "scale-up"), default=0)
        if switchless and scale_up:
            gains.append(Gain(gpus=gpus, tpot_limit_s=limit_s, gain=switchless / scale_up - 1))
    return gains


def _thinner(rows: Sequence[StudyRow]) -> Iterator[ThinnerLinkGain]:
    """What scale-up gains at its most cost-effective link rate, over its full rate."""
    for (gpus, limit_s), group in _groups([row for row in rows if row.type == "scale-up"]).items():
        full = group[0]
        best = max((row for row in group if row.link_share <= 1), key=lambda row: row.tokens_per_s_per_usd)
        if full.batch:
            gain = best.tokens_per_s_per_usd / full.tokens_per_s_per_usd - 1
            yield ThinnerLinkGain(gpus=gpus, tpot_limit_s=limit_s, rate_bps=best.rate_bps, gain=gain)


def _changed_assumptions() -> Iterator[tuple[str, Callable[[System], System]]]:
    """Each assumption divided and multiplied by a factor: a name, and a function that makes the change."""

    def times(block: S, key: str, factor: float) -> S:
        return block.model_copy(update={key: getattr(block, key) * factor})

    def of_gpu(key: str, factor: float) -> Callable[[System], System]:
        return lambda s: replace(s, decoder=replace(s.decoder, gpu=times(s.decoder.gpu, key, factor)))

    def of_prices(key: str, factor: float) -> Callable[[System], System]:
        return lambda s: replace(s, prices=times(s.prices, key, factor))

    def of_latency(_: str, factor: float) -> Callable[[System], System]:
        return lambda s: replace(s, latency_factor=factor)

    def of_context(_: str, factor: float) -> Callable[[System], System]:
        return lambda s: replace(
            s, decoder=replace(s.decoder, context_tokens=max(1, round(s.decoder.context_tokens * factor)))
        )

    yield "as assumed", lambda system: system
    for name, change, key, step in (
        ("GPUs' price", of_gpu, "usd", 2),
        ("switches' price", of_prices, "switch_per_tbps", 3),
        ("optics' price", of_prices, "optics_per_gbps", 3),
        ("copper's price", of_prices, "copper_per_gbps", 3),
        ("NICs' price", of_prices, "nic_per_gbps", 3),
        ("GPUs' arithmetic", of_gpu, "tflops", 2),
        ("GPUs' memory rate", of_gpu, "memory_rate", 2),
        ("latency", of_latency, "", 4),
        ("context", of_context, "", 4),
    ):
        yield f"{name} ÷ {step}", change(key, 1 / step)
        yield f"{name} × {step}", change(key, step)


def _finding(study: CostStudy) -> str:
    groups, winners = _groups(study.rows), study.sensitivity[0].winners
    wins = listed([f"{kind} in {count}" for kind, count in winners.items()] or ["none"])
    full = sum(all(row.held_by == "memory" for row in group if not row.has_nics) for group in groups.values())
    sentences = [
        f"In {counted(len(groups), 'case')} of size and limit, on the fluid engine, the most tokens for a dollar "
        f"come from: {wins}."
    ]
    if full and not all(row.has_nics for row in study.rows):
        sentences.append(f"In {full}, memory and not the limit holds the batch, so looser limits give the same.")
    if study.against_scale_up:
        sentences.append(
            f"The best switchless fabric gives {gain_range(study.against_scale_up)} against scale-up, and "
            f"{gain_range(study.against_best_scale_up)} if both may have thinner links."
        )
    if study.thinner:
        sentences.append(f"Thinner links give scale-up {gain_range(study.thinner)}.")
    for (gpus, limit_s), group in groups.items():
        if not any(row.batch for row in group):
            least = time_cell(min((row.tpot_s for row in group if row.tpot_s), default=None))
            sentences.append(f"No batch meets {format_time(limit_s)} on {gpus} GPUs: one request alone takes {least}.")
    return " ".join(sentences)
