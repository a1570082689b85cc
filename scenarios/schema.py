"""What a scenario holds. Every figure is in real units, apart from `buffer` and `thresholds`."""

import re
from typing import Annotated, Any

import yaml
from pydantic import Field, SerializeAsAny, ValidationInfo, create_model, field_validator, model_validator

from zcube.scenarios.options import Options
from zcube.testbed.emulation.links import DEFAULT_BUFFER_BYTES
from zcube.testbed.errors import InputError, located, suggest
from zcube.testbed.fabrics import SHAPES, spec_settings
from zcube.testbed.fabrics.shape import Cluster, Shape
from zcube.testbed.io.settings import Natural, Positive, RateInBitsOrBytes, Settings, Size, validate_typed
from zcube.testbed.io.units import format_rate
from zcube.traffic.workloads.base.settings import QueuePairs, WorkloadSettings
from zcube.traffic.workloads.registry import WORKLOADS

FORMAT = 1
ENGINES = ("ovs", "linux", "fluid")

# A label names a folder beside the results' own files.
_LABEL = re.compile(r"(?!\.|.*\.(?:json|yaml|html)$)[^\x00-\x1f\x7f/\\]{1,60}", re.IGNORECASE)


class ClusterSettings(Cluster):
    nvlink: RateInBitsOrBytes = 8 * 450e9  # each way, per GPU, as on an H100


class ScaleSettings(Settings):
    rate: Annotated[Positive, Field(ge=1)] | None = None
    stretch: Positive | None = None


class FabricSettings(Shape, Options):
    queue_pairs: QueuePairs | None = None
    pxn: bool | None = None


FABRICS: dict[str, type[FabricSettings]] = {
    kind: create_model(shape.__name__, __base__=(shape, FabricSettings))  # type: ignore[arg-type]
    for kind, shape in SHAPES.items()
}


class Scenario(Options):
    format: Natural = FORMAT
    name: str
    description: str = ""
    seed: Natural = 1
    engine: str = "ovs"
    cluster: ClusterSettings = ClusterSettings()
    fabrics: dict[str, SerializeAsAny[FabricSettings]]
    workload: SerializeAsAny[WorkloadSettings]
    buffer: Annotated[Size, Field(ge=20_000, le=1_000_000_000)] = DEFAULT_BUFFER_BYTES  # per port, in emulated bytes
    scale: ScaleSettings = ScaleSettings()

    def as_yaml(self) -> str:
        """With defaults spelled out. What a fabric has from the cluster is left there, so `--set` still reaches it."""
        document = self.model_dump(mode="json", exclude_none=True)
        for block in (document, *document["fabrics"].values()):
            block |= {key: block.pop(key) for key in Options.model_fields if key in block}  # to the end
        for settings in document["fabrics"].values():
            for key in Cluster.model_fields:
                if settings[key] == document["cluster"][key]:
                    del settings[key]
        return yaml.safe_dump(document, sort_keys=False, allow_unicode=True)

    @field_validator("format")
    @classmethod
    def _readable_format(cls, number: int) -> int:
        if number != FORMAT:
            raise InputError(f"this release reads format {FORMAT}, not {number}; upgrade zcube-testbed")
        return number

    @field_validator("engine")
    @classmethod
    def _known_engine(cls, name: str) -> str:
        return known_engine(name)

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
        return validate_typed(WORKLOADS, given)

    @model_validator(mode="after")
    def _one_cluster(self) -> "Scenario":
        keys = ["gpus_per_server"] if self.workload.any_size else ["gpus", "gpus_per_server"]
        for label, shape in self.fabrics.items():
            for key in keys:
                if getattr(shape, key) != (shared := getattr(self.cluster, key)):
                    raise InputError(
                        f"fabrics: {label}: {key} differs from the cluster's {shared}; set cluster.{key} instead"
                    )
        return self


def known_engine(name: str) -> str:
    if name.lower() not in ENGINES:
        raise InputError(f"unknown engine '{name}'; {suggest(name, ENGINES)}")
    return name.lower()


def packet_engine(name: str) -> str:
    if known_engine(name) == "fluid":
        raise InputError("the fluid engine builds no emulator; choose ovs or linux")
    return name.lower()


def _shape(label: str, settings: Any, cluster: Cluster) -> FabricSettings:
    if not _LABEL.fullmatch(label):
        raise InputError(f"the label {label!r:.70} cannot name a folder; use a short name without slashes")
    with located(label):
        if isinstance(settings, str):
            settings = spec_settings(settings)
        if isinstance(settings, dict):
            own = {key.lower() for key in settings}
            shared = {
                "gpus": cluster.gpus,
                "gpus_per_server": cluster.gpus_per_server,
                "nic": format_rate(cluster.nic, 15),
            }
            settings = {key: value for key, value in shared.items() if key not in own} | settings
        return validate_typed(FABRICS, settings)
