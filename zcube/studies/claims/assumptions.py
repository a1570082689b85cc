"""The schema of assumptions.yaml, and the serving scenarios that are built from it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from zcube.scenarios.loader import with_overrides
from zcube.testbed.errors import InputError, located
from zcube.testbed.io.settings import Count, Positive, Settings, validate
from zcube.testbed.io.yamlfile import SettingsFile, read_settings

SHIPPED = Path(__file__).parent / "assumptions.yaml"
GPUS_PER_SERVER = 8

Overrides = dict[str, Any]  # dotted keys and their values, as `--set` takes them


class NicCap(Settings):
    """The experiment that raises the NICs' rate from 100 to 200 Gb/s."""

    gpus: Count
    fabric: str
    requests_with_packets: Count


class Fit(Settings):
    """The one setting that is fitted to a published result, and the range that is searched."""

    key: str
    unfitted: Positive
    lowest: Positive
    highest: Positive
    in_main_set_ups: bool = True  # if not, the fitted value is one of the conditions


class Move(Settings):
    """The experiment that moves a cluster from a ROFT to a ZCube."""

    gpus: Count
    nic: str
    zcube: str
    baselines: Annotated[dict[str, str], Field(min_length=1)]


class Collectives(Settings):
    """The specs of the fabrics that are compared at 16 and at 64 GPUs, and the scenario's keys for each run on roce."""

    at_16: Annotated[dict[Literal["ZCube", "ROFT"], str], Field(min_length=2)]
    at_64: Annotated[dict[Literal["ZCube", "ROFT", "HPN"], str], Field(min_length=3)]
    on_roce: dict[str, Overrides] = Field(default_factory=dict)


class Assumptions(SettingsFile):
    enough: Positive
    seeds: Annotated[Count, Field(ge=2, le=100)]
    workload: dict[str, Any]
    clients_per_decode_instance: Count
    most_idle: Annotated[Positive, Field(le=1)] = 1  # the share of prefill's time above which clients are added
    requests_per_client: Annotated[Count, Field(ge=2)]
    least_requests: Count
    mappings: Annotated[dict[str, Overrides], Field(min_length=1)]
    nic_cap: NicCap
    fit: Fit
    move: Move
    conditions: Annotated[dict[str, Overrides], Field(max_length=24)] = Field(default_factory=dict)
    most_conditions: Annotated[Count, Field(le=4)] = 2
    on_roce: dict[str, Overrides] = Field(default_factory=dict)
    loads: list[Count] = Field(default_factory=list)
    cablings: dict[str, str] = Field(default_factory=dict)
    sensitivity: dict[str, Overrides] = Field(default_factory=dict)
    sensitivity_of: dict[str, list[str]] = Field(default_factory=dict)
    collectives: Collectives
    switchless: Overrides = Field(default_factory=dict)
    long: dict[str, Any] = Field(default_factory=dict)  # keys that replace these in the long form

    @model_validator(mode="after")
    def _check_sensitivity_names(self) -> "Assumptions":
        for mapping, baselines in self.sensitivity_of.items():
            if mapping not in self.mappings or not self.move.baselines.keys() >= set(baselines):
                raise InputError(f"sensitivity_of.{mapping}: name one of the mappings, and some of move.baselines")
        return self

    def document(self, gpus: int, nic: str, spec: str, seed: int, overrides: Mapping[str, Any]) -> dict[str, Any]:
        """Return a serving scenario with one fabric, as the mapping that its YAML file would hold."""
        overrides, servers = dict(overrides), gpus // GPUS_PER_SERVER
        clients_per_instance = _positive_number(
            overrides.pop("clients_per_decode_instance", self.clients_per_decode_instance)
        )
        prefill = max(1, round(servers * _positive_number(overrides.pop("prefill_share", 0.5))))
        roft_overrides = {key: overrides.pop(key) for key in list(overrides) if key.startswith("roft.")}
        if spec.startswith("roft"):
            overrides |= {f"fabrics.fabric.{key.removeprefix('roft.')}": value for key, value in roft_overrides.items()}
        cluster = {"gpus": gpus, "gpus_per_server": GPUS_PER_SERVER, "nic": nic}
        base = {"name": "claims", "engine": "fluid", "seed": seed, "cluster": cluster, "fabrics": {"fabric": spec}}
        document = with_overrides(base | {"workload": self.workload}, overrides)
        workload = document["workload"]
        instances = (servers - prefill) * GPUS_PER_SERVER / _positive_number(workload.get("decode", {}).get("tp", 1))
        clients = max(1, round(instances * clients_per_instance))
        requests = max(self.least_requests, clients * self.requests_per_client)
        document["workload"] = {"prefill_servers": prefill, "clients": clients, "requests": requests} | workload
        return document


def read_assumptions(path: Path, long: bool = False) -> Assumptions:
    assumed = read_settings(Assumptions, path, "a file of assumptions")
    with located(f"{path}: long"):
        longer = validate(Assumptions, assumed.model_dump() | assumed.long | {"long": {}})
    return longer if long else assumed


def _positive_number(given: object) -> float:
    try:
        if 0 < (number := float(str(given))) < 1e6:
            return number
    except ValueError:
        pass
    raise InputError(f"expected a number above zero and below a million, not {given!r:.40}")
