"""A user's own fabric, from a file that lists its cables."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import model_validator

from zcube.testbed.errors import InputError, located
from zcube.testbed.fabrics.registry import topology
from zcube.testbed.fabrics.shape import Shape
from zcube.testbed.formats.assembly import assemble
from zcube.testbed.formats.topologies import read_topology
from zcube.testbed.io.remarks import remarks_about
from zcube.testbed.io.units import format_rate
from zcube.testbed.model.fabric import Fabric

DEFAULT_FILE = "cables.csv"


@topology("custom")
class Custom(Shape):
    file: Path = Path(DEFAULT_FILE)

    @model_validator(mode="before")
    @classmethod
    def _either_name(cls, given: object) -> object:
        if isinstance(given, Mapping) and "file" not in given:
            return {"file" if str(key).lower() == "cables" else key: value for key, value in given.items()}
        return given

    def _build(self) -> Fabric:
        """Build the fabric from the file. The file gives the values that the settings leave out."""
        listing, given = read_topology(self.file), self.model_fields_set
        with located(str(self.file)), remarks_about(self.file):
            per_server = listing.gpus_per_server if "gpus_per_server" not in given else None
            fabric = assemble(listing.cables, self.nic, per_server or self.gpus_per_server)
            if "gpus" in given and fabric.gpus != self.gpus:
                raise InputError(f"it has {fabric.gpus:,} GPUs, not {self.gpus:,}; set gpus to that")
            if "nic" in given and abs(fabric.nic_bps / self.nic - 1) > 1e-3:
                raise InputError(
                    f"its NICs have {format_rate(fabric.nic_bps)}, not {format_rate(self.nic)}; set nic to that"
                )
        return fabric
