"""Which designs are on the Pareto front, and what that says of ZCube."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from zcube.studies.search.results import DesignResult, Failure
from zcube.testbed.io.units import format_time
from zcube.testbed.io.wording import counted, dollars, listed, percent

TIE = 0.01  # times that are closer than this count as equal, since seeds move them as much

K = TypeVar("K")


def beats(one: DesignResult, other: DesignResult) -> bool:
    """Whether it is no worse in cost, time and the worst failure, and better in one."""
    ours, theirs = one.worst_failure, other.worst_failure
    gains = [
        _sign(other.usd, one.usd, 0),
        _sign(other.time_s, one.time_s, TIE),
        _sign(theirs.lost_share, ours.lost_share, TIE) or _sign(theirs.time_s or 0, ours.time_s or 0, TIE),
    ]
    return min(gains) >= 0 and max(gains) > 0


def with_front(designs: Mapping[K, DesignResult]) -> dict[K, DesignResult]:
    """The designs by cost, with `on_front` and `beaten_by` filled in."""
    ordered = sorted(designs, key=lambda key: (designs[key].usd, designs[key].time_s))
    rivals = {key: [other for other in ordered if beats(designs[other], designs[key])] for key in ordered}
    marked = {}
    for key in ordered:
        best = min(rivals[key], key=lambda other: (bool(rivals[other]), designs[other].time_s), default=None)
        beaten_by = None if best is None else designs[best].spec
        marked[key] = designs[key].model_copy(update={"on_front": best is None, "beaten_by": beaten_by})
    return marked


def choose_finalists(designs: Mapping[K, DesignResult], count: int) -> list[K]:
    """The fastest on the front and the best ZCube, and then the front in order of cost times time."""
    ordered = sorted(designs, key=lambda key: (not designs[key].on_front, designs[key].usd * designs[key].time_s))
    front = [key for key in ordered if designs[key].on_front]
    zcubes = [key for key in ordered if designs[key].type == "zcube"]
    return list(dict.fromkeys([min(front, key=lambda key: designs[key].time_s), *zcubes[:1], *front]))[:count]


def finding(designs: Sequence[DesignResult]) -> str:
    """`designs` are in order of cost."""
    front = [design for design in designs if design.on_front]
    kinds = listed(
        [
            f"{sum(design.type == kind for design in front)} {kind}"
            for kind in dict.fromkeys(design.type for design in front)
        ]
    )
    fastest = min(front, key=lambda design: design.time_s)
    return "\n".join(
        [
            " ".join(_zcube_sentences(designs)),
            f"Of {counted(len(designs), 'design')} tried on the fluid engine, the front has {len(front)}: {kinds}.",
            f"The cheapest is {_describe(front[0])}.",
            *([] if fastest is front[0] else [f"The fastest is {_describe(fastest)}."]),
            *_roce_sentences(designs),
        ]
    )


def short_spec(spec: str) -> str:
    """Without the GPUs and the switch, which all the designs share."""
    shared = ("gpus", "gpus_per_server", "nic", "switch")
    return ",".join(part for part in spec.split(",") if part.partition("=")[0] not in shared)


def failure_text(failure: Failure) -> str:
    if failure.time_s is None:
        return f"loses {percent(failure.lost_share)} of the transfers"
    return f"takes {format_time(failure.time_s)}"


def _zcube_sentences(designs: Sequence[DesignResult]) -> Iterator[str]:
    if not (zcubes := [design for design in designs if design.type == "zcube"]):
        yield "No ZCube was tried."
    elif on_front := [design for design in zcubes if design.on_front]:
        yield f"ZCube is on the front, with {len(on_front)} of its {counted(len(zcubes), 'design')}."
        for usual in (design for design in zcubes if short_spec(design.spec) == "zcube"):
            place = (
                "is among them" if usual.on_front else f"is not: it is beaten by {short_spec(usual.beaten_by or '')}"
            )
            yield f"Its default form {place}."
    else:
        best = min(zcubes, key=lambda design: design.time_s)
        beaten = f"{short_spec(best.spec)}, is beaten by {short_spec(best.beaten_by or '')}"
        yield f"ZCube is not on the front: its fastest design, {beaten}."


def _roce_sentences(designs: Sequence[DesignResult]) -> list[str]:
    finalists = [(design, design.roce) for design in designs if design.roce]
    timed = {short_spec(design.spec): roce.time_s for design, roce in finalists if roce.time_s}
    sentences = [
        f"On roce, {short_spec(design.spec)} has no time: {roce.why_not}."
        for design, roce in finalists
        if not roce.time_s
    ]
    if timed:
        fastest, of_all = min(timed, key=timed.__getitem__), counted(len(finalists), "finalist")
        sentences.append(f"On roce, the fastest of {of_all} is {fastest}, at {format_time(timed[fastest])}.")
    if dropped := [
        short_spec(design.spec) for design, roce in finalists if roce.time_s and design.on_front and not roce.on_front
    ]:
        sentences.append(f"By roce's times, another finalist beats {listed(dropped)}.")
    return sentences


def _describe(design: DesignResult) -> str:
    failure = f"at its worst failure it {failure_text(design.worst_failure)}"
    return f"{short_spec(design.spec)} ({dollars(design.usd)} and {format_time(design.time_s)}; {failure})"


def _sign(theirs: float, ours: float, tie: float) -> int:
    """1 if ours is clearly lower, −1 if it is clearly higher, and otherwise 0."""
    return (theirs > ours * (1 + tie)) - (ours > theirs * (1 + tie))
