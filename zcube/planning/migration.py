"""From one fabric to another in stages. Servers, and the switches that are reused, stay in their racks."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from zcube.controllers.policies.paths.detours import Detours
from zcube.planning.design.cabling import Run
from zcube.planning.design.layout import housing, lay_out
from zcube.planning.design.plan import Plan
from zcube.planning.design.reuse import Place, first_needed, places, reused_switches
from zcube.testbed.errors import InputError
from zcube.testbed.formats.listing import end_of
from zcube.testbed.model.fabric import Fabric, cable_of, peer

# In the order in which they are done in a stage, each with what undoes it.
_UNDONE_BY = {
    "remove": "add",
    "unplug b": "plug b",
    "reconfigure": "reconfigure",
    "install": "uninstall",
    "plug b": "unplug b",
    "add": "remove",
}


class Step(NamedTuple):
    stage: int
    action: str
    names: str  # "old" or "new": which plan's names the rest is in
    label: str
    a_device: str
    a_port: str
    a_rack: str
    b_device: str = ""
    b_port: str = ""
    b_rack: str = ""


class Migration:
    """Each stage recables one block of servers, and whichever switches the new fabric needs for them."""

    def __init__(self, old: Plan, new: Fabric, stages: int) -> None:
        if old.fabric.gpus_per_server != new.gpus_per_server:
            raise InputError(
                f"the old servers have {old.fabric.gpus_per_server} GPUs and the new {new.gpus_per_server}; "
                "a migration keeps its servers, so give both the same gpus_per_server"
            )
        gpus, size = max(old.fabric.gpus, new.gpus), new.gpus_per_server
        servers = -(-gpus // size)
        self._last = min(stages, servers)
        self._gpu_stages = [1 + gpu // size * self._last // servers for gpu in range(gpus)]
        self._reused = reused_switches(old.fabric, new, self._gpu_stages)
        self.old, self.new = old, self._new_plan(old, new)
        self._old_places = places(old.fabric)
        self._new_places = {port: self._as_old(place) for port, place in places(new).items()}
        self._kept = self._same_cables()
        recabled = {new.gpu_of(new.ports[run.port].node) for run in self.new.runs if run not in self._kept}
        early = [stage if gpu in recabled else 1 for gpu, stage in enumerate(self._gpu_stages)]
        self._needed = first_needed(new, early, self._last)
        self._added_in, self._removed_in = self._schedule()
        self._moved = self._half_kept()

    def summary(self) -> dict[str, Any]:
        old, new, reused = self.old.fabric, self.new.fabric, self._reused
        taken = set(reused.values())
        return {
            "switches": {
                "reused": {new.own_name(switch): old.own_name(reused[switch]) for switch in sorted(reused)},
                "freed": [old.own_name(switch) for switch in old.boxed_switches if switch not in taken],
                "added": [new.own_name(switch) for switch in new.boxed_switches if switch not in reused],
            },
            "cables": {
                "kept": len(self._kept),
                "moved": len(self._moved),
                "added": len(self._added_in) - len(self._moved),
                "removed": len(self._removed_in) - len(self._moved),
            },
            "stages": [self._stage(stage) for stage in range(1, self._last + 1)],
        }

    def steps(self) -> list[Step]:
        order = list(_UNDONE_BY)
        return sorted(self._steps(), key=lambda step: (step.stage, order.index(step.action)))

    def kept(self) -> Iterator[tuple[str, str]]:
        """The old and the new label of each cable that stays as it is."""
        return ((was.label, run.label) for run, was in self._kept.items())

    def _new_plan(self, old: Plan, new: Fabric) -> Plan:
        """Freed switches keep their room, for the way back."""
        spots = old.layout.spots
        becomes = {housing(old.fabric, was): housing(new, switch) for switch, was in self._reused.items()}
        becomes |= {name: name for name in (housing(new, gpu) for gpu in range(new.gpus)) if name in spots}
        standing = replace(old.layout, spots={becomes.get(name, f"was {name}"): spot for name, spot in spots.items()})
        layout = lay_out(new, old.layout.site, standing)
        own = {name: spot for name, spot in layout.spots.items() if not name.startswith("was ")}
        return Plan(new, replace(layout, spots=own), old.prices)

    def _as_old(self, place: Place) -> Place:
        """What the old fabric did not have gets a number below zero."""
        gpus = self.new.fabric.gpus
        was = place.node if place.node < min(gpus, self.old.fabric.gpus) else self._reused.get(place.node)
        return place._replace(node=-1 - place.node if was is None else was)

    def _same_cables(self) -> dict[Run, Run]:
        old = {frozenset(self._old_places[end] for end in _ends(run)): run for run in self.old.runs}
        pairs = ((run, old.get(frozenset(self._new_places[end] for end in _ends(run)))) for run in self.new.runs)
        return {run: was for run, was in pairs if was}

    def _schedule(self) -> tuple[dict[Run, int], dict[Run, int]]:
        """An old cable stays until its GPU or its switch is taken, or at the latest until the last stage."""
        old, new, needed = self.old.fabric, self.new.fabric, self._needed
        added_in = {
            run: max(needed[new.ports[end].node] for end in _ends(run))
            for run in self.new.runs
            if run not in self._kept
        }
        in_service = {self._old_places[end].node for was in self._kept.values() for end in _ends(was)}
        taken_in = {was: needed[switch] for switch, was in self._reused.items() if was not in in_service}
        taken_in |= dict(enumerate(self._gpu_stages[: old.gpus]))
        claims: dict[int, list[tuple[Place, int]]] = defaultdict(list)
        for run, stage in added_in.items():
            for place in (self._new_places[end] for end in _ends(run)):
                if stage < taken_in.get(place.node, self._last):
                    claims[place.node].append((place, stage))

        def due(place: Place) -> int:
            clashes = (stage for claimed, stage in claims[place.node] if claimed.overlaps(place))
            return min(clashes, default=taken_in.get(place.node, self._last))

        kept = set(self._kept.values())
        going = (run for run in self.old.runs if run not in kept)
        return added_in, {run: min(due(self._old_places[end]) for end in _ends(run)) for run in going}

    def _half_kept(self) -> dict[Run, tuple[Run, int, int]]:
        """New cables that an old one can be, with one end left in: that cable, and the end's old and new port."""
        loose = {self._old_places[end]: (was, end) for was in self._removed_in for end in _ends(was)}
        moved, used = {}, set()
        for run in self._added_in:
            for end in _ends(run):
                was, old_end = loose.get(self._new_places[end], (None, 0))
                if was and was not in used and was.medium == run.medium and was.length_m >= run.length_m:
                    moved[run] = was, old_end, end
                    used.add(was)
                    break
        return moved

    def _steps(self) -> Iterator[Step]:
        old, new = self.old.fabric, self.new.fabric
        left_in = {was: old_end for was, old_end, _ in self._moved.values()}
        for run, stage in self._removed_in.items():
            action = "unplug b" if run in left_in else "remove"
            yield Step(stage, action, "old", run.label, *_described(self.old, left_in.get(run, run.port)))
        for run, stage in self._added_in.items():
            action, end = ("plug b", self._moved[run][2]) if run in self._moved else ("add", run.port)
            yield Step(stage, action, "new", run.label, *_described(self.new, end))
        needed = self._needed
        for switch in new.boxed_switches:
            name, _, rack = _described(self.new, new.ports_of[switch][0])[:3]
            if switch not in self._reused:
                yield Step(needed[switch], "install", "new", "", name, "", rack)
            elif self._added_in or self._removed_in:
                was = old.own_name(self._reused[switch])
                yield Step(needed[switch], "reconfigure", "old to new", "", was, "", rack, name, "", rack)

    def _stage(self, stage: int) -> dict[str, Any]:
        """A GPU is online if its own cables are left alone, and it is in the largest part of either fabric."""
        on_old = _connected(self.old.fabric, [run for run, when in self._removed_in.items() if when <= stage])
        on_new = _connected(self.new.fabric, [run for run, when in self._added_in.items() if when >= stage])
        offline = set(range(min(self.old.fabric.gpus, self.new.fabric.gpus))) - on_old - on_new
        return {
            "stage": stage,
            "cables_out": sum(when == stage for when in self._removed_in.values()),
            "cables_in": sum(when == stage for when in self._added_in.values()),
            "gpus_offline": len(offline),
            "offline": _ranges(sorted(offline)),
            "gpus_on_old": len(on_old - on_new),
            "gpus_on_new": len(on_new),
        }


def way_back(steps: list[Step]) -> Iterator[Step]:
    for step in reversed(steps):
        if step.action == "reconfigure":
            yield step._replace(names="new to old", a_device=step.b_device, b_device=step.a_device)
        else:
            yield step._replace(action=_UNDONE_BY[step.action])


def _ends(run: Run) -> tuple[int, int]:
    return run.port, peer(run.port)


def _described(plan: Plan, port: int) -> list[str]:
    fabric, layout = plan.fabric, plan.layout
    return [
        cell
        for end in (port, peer(port))
        for cell in (*end_of(fabric, end), layout.rack_name(layout.spots[housing(fabric, fabric.ports[end].node)].rack))
    ]


def _connected(fabric: Fabric, absent: list[Run]) -> set[int]:
    touched = {fabric.gpu_of(fabric.ports[end].node) for run in absent for end in _ends(run)}
    cut_off = Detours(fabric, frozenset(cable_of(run.port) for run in absent)).cut_off()
    return set(range(fabric.gpus)).difference(cut_off, touched)


def _ranges(gpus: list[int]) -> list[str]:
    present = set(gpus)
    firsts, lasts = ([gpu for gpu in gpus if gpu + step not in present] for step in (-1, 1))
    return [f"g{first}" + f"–g{last}" * (last > first) for first, last in zip(firsts, lasts, strict=True)]
