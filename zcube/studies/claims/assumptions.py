"""The file of assumptions, and the scenarios that follow from it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from zcube.scenarios.loader import with_overrides
from zcube.testbed.errors import InputError
from zcube.testbed.io.settings import Count, Positive, Settings
from zcube.testbed.io.yamlfile import SettingsFile, read_settings

SHIPPED = Path(__file__).parent / "assumptions.yaml"
GPUS_PER_SERVER = 8

Changes = dict[str, Any]


class NicCap(Settings):
    gpus: Count
    fabric: str
    requests_with_packets: Count


class Fit(Settings):
    key: str
    unfitted: Positive
    lowest: Positive
    highest: Positive


class Move(Settings):
    gpus: Count
    nic: str
    zcube: str
    baselines: Annotated[dict[str, str], Field(min_length=1)]


class Collectives(Settings):
    at_16: Annotated[dict[Literal["ZCube", "ROFT"], str], Field(min_length=2)]
    at_64: Annotated[dict[Literal["ZCube", "ROFT", "HPN"], str], Field(min_length=3)]


class Assumptions(SettingsFile):
    enough: Positive
    seeds: Annotated[Count, Field(ge=2, le=100)]
    workload: dict[str, Any]
    clients_per_decode_instance: Count
    requests_per_client: Annotated[Count, Field(ge=2)]
    least_requests: Count
    mappings: Annotated[dict[str, Changes], Field(min_length=1)]
    nic_cap: NicCap
    fit: Fit
    move: Move
    loads: list[Count]
    cablings: dict[str, str]
    sensitivity: dict[str, Changes]
    sensitivity_of: dict[str, list[str]]
    collectives: Collectives
    switchless: Changes = Field(default_factory=dict)

    @model_validator(mode="after")
    def _known_names(self) -> "Assumptions":
        for mapping, baselines in self.sensitivity_of.items():
            if mapping not in self.mappings or not self.move.baselines.keys() >= set(baselines):
                raise InputError(f"sensitivity_of.{mapping}: name one of the mappings, and some of move.baselines")
        return self

    def document(self, gpus: int, nic: str, spec: str, seed: int, changes: Mapping[str, Any]) -> dict[str, Any]:
        """A scenario with one fabric, as a file would hold it."""
        changes, servers = dict(changes), gpus // GPUS_PER_SERVER
        per_instance = _number(changes.pop("clients_per_decode_instance", self.clients_per_decode_instance))
        prefill = max(1, round(servers * _number(changes.pop("prefill_share", 0.5))))
        of_roft = {key: changes.pop(key) for key in list(changes) if key.startswith("roft.")}
        if spec.startswith("roft"):
            changes |= {f"fabrics.fabric.{key.removeprefix('roft.')}": value for key, value in of_roft.items()}
        cluster = {"gpus": gpus, "gpus_per_server": GPUS_PER_SERVER, "nic": nic}
        base = {"name": "claims", "engine": "fluid", "seed": seed, "cluster": cluster, "fabrics": {"fabric": spec}}
        document = with_overrides(base | {"workload": self.workload}, changes)
        workload = document["workload"]
        instances = (servers - prefill) * GPUS_PER_SERVER / _number(workload.get("decode", {}).get("tp", 1))
        clients = max(1, round(instances * per_instance))
        requests = max(self.least_requests, clients * self.requests_per_client)
        document["workload"] = {"prefill_servers": prefill, "clients": clients, "requests": requests} | workload
        return document


def read_assumptions(path: Path) -> Assumptions:
    return read_settings(Assumptions, path, "a file of assumptions")


def _number(given: object) -> float:
    try:
        if 0 < (number := float(str(given))) < 1e6:
            return number
    except ValueError:
        pass
    raise InputError(f"expected a number above zero, not {given!r:.40}")
