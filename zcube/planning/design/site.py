"""The settings of the hall in which a fabric is built. Every default is an assumption."""

from typing import Annotated, Literal

from pydantic import Field

from zcube.testbed.io.settings import Count, NotNegative, Positive
from zcube.testbed.io.yamlfile import SettingsFile

Metres = Annotated[Positive, Field(le=1000)]


class Site(SettingsFile):
    rack_units: Annotated[Count, Field(le=1000)] = 42
    rack_kw: Positive = 45.0
    rack_width_m: Metres = 0.6
    racks_per_row: Count | None = None  # by default, the number that makes the hall square
    row_pitch_m: Metres = 2.4  # the depth of a rack plus the width of an aisle
    tray_m: Metres = 0.5  # the height of the cable tray above the racks
    slack_m: Annotated[NotNegative, Field(le=1000)] = 0.5
    copper_reach_m: NotNegative = 3.0
    lengths: Literal["layout", "paper"] = "layout"
    units_per_gpu: Annotated[Positive, Field(le=1000)] = 1.0
    kw_per_gpu: Positive = 1.275  # including the GPU's share of its server's power
    switch_units: Count = 2
    switch_kw_per_tbps: Positive = 0.04  # including the switch's transceivers
