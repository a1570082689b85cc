"""What a scenario holds. Every value is in real units, apart from `buffer` and `thresholds`."""

import re
from functools import lru_cache
from typing import Annotated, Any

import yaml
from pydantic import Field, SerializeAsAny, ValidationInfo, create_model, field_validator, model_validator

from zcube.scenarios.economics import Economics
from zcube.scenarios.options import Options
from zcube.testbed.emulation.links import DEFAULT_BUFFER_BYTES
from zcube.testbed.errors import InputError, located
from zcube.testbed.fabrics import SHAPES, spec_settings
from zcube.testbed.fabrics.shape import Cluster, Shape
from zcube.testbed.io.settings import Natural, RateInBitsOrBytes, Size
from zcube.testbed.io.units import format_rate
from zcube.testbed.io.yamlfile import SettingsFile
from zcube.testbed.model.scale import ScaleSettings
from zcube.testbed.model.workload import ONLY_WORKLOAD
from zcube.traffic.workloads.base.settings import QueuePairs, WorkloadSettings
from zcube.traffic.workloads.registry import parse_workload

MAX_WORKLOADS = 16

# A label names a folder beside the results' own files.
_LABEL = re.compile(r"(?!\.|.*\.(?:json|yaml|html)$)[^\x00-\x1f\x7f/\\]{1,60}", re.IGNORECASE)
_WORKLOAD_NAME = re.compile(r"\w[\w-]{0,39}")


class ClusterSettings(Cluster):
    nvlink: RateInBitsOrBytes = 8 * 450e9  # each way, per GPU, as on an H100


class FabricSettings(Shape, Options):
    queue_pairs: QueuePairs | None = None
    pxn: bool | None = None


@lru_cache(maxsize=256)
def with_options(shape: type[Shape]) -> type[FabricSettings]:
    """The settings of a fabric in a scenario: those of its topology, and how it is run."""
    if taken := shape.model_fields.keys() & (FabricSettings.model_fields.keys() - Shape.model_fields.keys()):
        raise InputError(f"every fabric has the setting '{min(taken)}'; rename that parameter of the topology")
    return create_model(shape.__name__, __base__=(shape, FabricSettings))  # type: ignore[arg-type]


class Scenario(Options, SettingsFile):
    name: str
    description: str = ""
    seed: Natural = 1
    engine: str = "ovs"
    cluster: ClusterSettings = ClusterSettings()
    fabrics: dict[str, SerializeAsAny[FabricSettings]]
    workload: SerializeAsAny[WorkloadSettings] | None = None
    workloads: dict[str, SerializeAsAny[WorkloadSettings]] | None = None
    buffer: Annotated[Size, Field(ge=20_000, le=1_000_000_000)] = DEFAULT_BUFFER_BYTES  # per port, in emulated bytes
    scale: ScaleSettings = ScaleSettings()
    economics: Economics | None = None

    def named_workloads(self) -> dict[str, WorkloadSettings]:
        """All the workloads by name, whichever way the file spells them."""
        if self.workload:
            return {ONLY_WORKLOAD: self.workload, **self.workload.companions()}
        return dict(self.workloads or {})

    def workload_key(self, name: str) -> str:
        """Where that workload stands in the file, for messages."""
        if self.workloads:
            return f"workloads.{name}"
        return "workload" if name == ONLY_WORKLOAD else f"workload.{name}"

    def as_yaml(self) -> str:
        """The scenario with its defaults spelled out. The cluster's settings stay where `--set` can reach them."""
        document = self.model_dump(mode="json", exclude_none=True)
        for block in (document, *document["fabrics"].values()):
            block |= {key: block.pop(key) for key in Options.model_fields if key in block}  # to the end
        for settings in document["fabrics"].values():
            for key in Cluster.model_fields:
                if settings[key] == document["cluster"][key]:
                    del settings[key]
        return yaml.safe_dump(document, sort_keys=False, allow_unicode=True)

    @field_validator("engine")
    @classmethod
    def _lower_case_engine(cls, name: str) -> str:
        """Which engines exist is checked when the scenario is run."""
        return name.lower()

    @field_validator("fabrics", mode="before")
    @classmethod
    def _shapes(cls, given: Any, info: ValidationInfo) -> dict[str, FabricSettings]:
        if not isinstance(given, dict) or not given:
            raise InputError("expected a label and settings for each fabric, like zcube: {type: zcube}")
        if len({label.lower() for label in given}) < len(given):
            raise InputError("two labels differ only in case; rename one")
        return {
            label: _shape(label, settings, info.data.get("cluster", Cluster())) for label, settings in given.items()
        }

    @field_validator("workload", mode="before")
    @classmethod
    def _workload(cls, given: Any) -> WorkloadSettings:
        return parse_workload(given)

    @field_validator("workloads", mode="before")
    @classmethod
    def _workloads(cls, given: Any) -> dict[str, WorkloadSettings]:
        if not isinstance(given, dict) or not given or isinstance(given.get("type"), str):
            raise InputError("expected a name and settings for each workload, like caches: {type: kv-burst}")
        if len(given) > MAX_WORKLOADS:
            raise InputError(f"{len(given):,} workloads are over the limit of {MAX_WORKLOADS}")
        if len({name.lower() for name in given}) < len(given):
            raise InputError("two names differ only in case; rename one")
        return {name: _named_workload(name, settings) for name, settings in given.items()}

    @model_validator(mode="after")
    def _one_spelling_of_workloads(self) -> "Scenario":
        if self.workload and self.workloads:
            raise InputError("give either `workload` or `workloads`, not both")
        if not self.workload and not self.workloads:
            raise InputError("workload: is missing; add it")
        return self

    @model_validator(mode="after")
    def _one_cluster(self) -> "Scenario":
        any_size = any(settings.any_size for settings in self.named_workloads().values())
        keys = ["gpus_per_server"] if any_size else ["gpus", "gpus_per_server"]
        for label, shape in self.fabrics.items():
            for key in keys:
                if getattr(shape, key) != (shared := getattr(self.cluster, key)):
                    raise InputError(
                        f"fabrics: {label}: {key} differs from the cluster's {shared}; set cluster.{key} instead"
                    )
        return self


def _named_workload(name: str, given: Any) -> WorkloadSettings:
    if not _WORKLOAD_NAME.fullmatch(name):
        raise InputError(f"the name {name!r:.50} must have only letters, digits, - and _, and at most 40 of them")
    with located(name):
        settings = parse_workload(given)
        if inner := settings.companions():
            raise InputError(f"{next(iter(inner))}: under `workloads`, give that workload a name of its own")
    return settings


def _shape(label: str, settings: Any, cluster: Cluster) -> FabricSettings:
    if not _LABEL.fullmatch(label):
        raise InputError(f"the label {label!r:.70} cannot name a folder; use a short name without slashes")
    with located(label):
        if isinstance(settings, str):
            settings = spec_settings(settings)
        if isinstance(settings, dict):
            given_keys = {key.lower() for key in settings}
            shared = {
                "gpus": cluster.gpus,
                "gpus_per_server": cluster.gpus_per_server,
                "nic": format_rate(cluster.nic, 15),
            }
            settings = {key: value for key, value in shared.items() if key not in given_keys} | settings
        return SHAPES.validate(settings, with_options)
