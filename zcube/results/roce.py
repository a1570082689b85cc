"""The blocks of summary.json for runs with RoCE's settings."""

from zcube.testbed.io.result_model import ResultModel


class RoceProfile(ResultModel):
    """The settings that a fabric ran with."""

    profile: str
    values: dict[str, bool | int | float | str]
    overridden: list[str]
    assumed: list[str]  # the keys for which the profile has no source


class RoceResult(ResultModel):
    shortcut_share: float  # of the run's bytes
    step_s: float | None
    short_transfers: int  # those that are too short for the shortcut to time within 1%
