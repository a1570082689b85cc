"""The settings of RoCE NICs and switches: a named profile, with any of its values overridden. All are in real units."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema, create_model, field_validator, model_validator

from zcube.testbed.errors import InputError, located, suggest
from zcube.testbed.io.settings import Count, Natural, NotNegative, Positive, Rate, Settings, Size, validate
from zcube.testbed.io.units import format_rate, format_size, parse_size
from zcube.testbed.io.yamlfile import parse_yaml

Profile = Literal["connectx", "paper", "hpcc", "simai"]

DEFAULT_PROFILE: Profile = "connectx"
ECN_REFERENCE_BPS = 400e9  # with `ecn_scales`, the port rate for which kmin and kmax are given


def _size_or_zero(value: object) -> int:
    return 0 if str(value).strip() == "0" else parse_size(value)


SizeOrZero = Annotated[int, BeforeValidator(_size_or_zero), WithJsonSchema({"type": ["number", "string"]})]
Share = Annotated[Positive, Field(le=1)]
Delay = Annotated[NotNegative, Field(le=10_000)]
Interval = Annotated[NotNegative, Field(le=1e7)]
Timer = Annotated[Positive, Field(ge=0.1, le=1e7)]


class Roce(Settings):
    """A complete set of values. docs/roce.md says what each one means."""

    # The wire
    mtu: Annotated[Size, Field(ge=256, le=65_536)]
    header: Annotated[SizeOrZero, Field(le=1000)]
    ack_size: Annotated[Size, Field(le=256)]
    link_delay_us: Delay
    switch_delay_us: Delay
    whole_ns: bool
    # NICs
    ack_every: Annotated[Count, Field(le=1024)]
    window_bdp: Annotated[NotNegative, Field(le=1e6)]  # 0 means no window
    pacing_credit: bool
    paused_nic_acks: bool
    timeout_us: Annotated[Timer, Field(ge=10)]
    # Switches
    buffer: Size
    reserve: SizeOrZero
    headroom: SizeOrZero  # 0 means that it follows from each port's rate and delay
    pool_share: Annotated[Positive, Field(ge=0.001, le=16)]
    resume_gap: SizeOrZero
    kmin: SizeOrZero
    kmax: SizeOrZero
    pmax: Share
    ecn_scales: bool
    # DCQCN
    cnp_interval_us: Interval
    cnp_on_ack: bool
    g: Share
    initial_alpha: Share
    alpha_timer_us: Timer
    decrease_timer_us: Interval  # 0 means that every CNP cuts the rate at once
    increase_timer_us: Timer
    byte_counter: SizeOrZero  # 0 means none
    fast_recovery_steps: Annotated[Natural, Field(le=1000)]
    rai: Rate
    rhai: Rate
    rmin: Rate
    clamp_target: bool
    # How the roce engine runs
    exact: bool = False
    shortcut_above: Natural = 2_000_000  # packets
    seed: Natural = 0  # changes the marks and the order of starts, and leaves the traffic and its paths alone

    @property
    def packet_bytes(self) -> int:
        """A full data packet, on the wire."""
        return self.mtu + self.header

    @property
    def hop_delay_s(self) -> float:
        return (self.link_delay_us + self.switch_delay_us) * 1e-6

    def ecn_thresholds(self, rate_bps: float) -> tuple[float, float]:
        """Kmin and Kmax at a port of that rate."""
        scale = rate_bps / ECN_REFERENCE_BPS if self.ecn_scales else 1.0
        return self.kmin * scale, self.kmax * scale

    @model_validator(mode="after")
    def _workable(self) -> "Roce":
        if self.kmin > self.kmax:
            raise InputError(f"kmin ({format_size(self.kmin)}) is above kmax ({format_size(self.kmax)}); set both")
        if 0 < self.byte_counter < self.packet_bytes:
            raise InputError(f"byte_counter is less than one packet; make it {self.packet_bytes} or more, or 0")
        if self.rmin < 1e5:
            raise InputError(f"an rmin of {format_rate(self.rmin)} would all but stop a sender; use 100kbps or more")
        return self


class _ProfileChoice(Settings):
    profile: Profile | None = None

    @field_validator("profile", mode="before")
    @classmethod
    def _known_profile(cls, given: object) -> str:
        if (name := str(given).lower()) not in profiles():
            raise InputError(f"unknown profile '{given}'; {suggest(name, profiles())}")
        return name


if TYPE_CHECKING:
    RoceSettings = _ProfileChoice
else:
    RoceSettings = create_model(
        "RoceSettings",
        __base__=_ProfileChoice,
        __doc__="A profile, and the values that differ from it.",
        **{name: (field.rebuild_annotation() | None, None) for name, field in Roce.model_fields.items()},
    )


@functools.cache
def profiles() -> Mapping[str, list[dict[str, Any]]]:
    """By name, a profile's groups of `values`, each with its `source` unless it is assumed."""
    document: dict[str, Any] = parse_yaml(Path(__file__).with_name("roce_profiles.yaml").read_text(encoding="utf-8"))
    return document


def merged(shared: RoceSettings | None, own: RoceSettings | None) -> RoceSettings | None:
    """A fabric's own settings, with the scenario's for every key that it does not give."""
    if not shared or not own:
        return own or shared
    return shared.model_copy(update={key: value for key, value in own if value is not None})


def overrides(settings: RoceSettings) -> dict[str, Any]:
    return settings.model_dump(exclude_none=True, exclude={"profile"})


@functools.lru_cache(maxsize=64)
def resolve(settings: RoceSettings) -> Roce:
    name = settings.profile or DEFAULT_PROFILE
    values = {key: value for group in profiles()[name] for key, value in group["values"].items()}
    with located(f"roce (profile {name})"):
        return validate(Roce, values | overrides(settings))


def assumed_keys(settings: RoceSettings) -> list[str]:
    """The keys whose values come neither from a source nor from the user."""
    groups, given = profiles()[settings.profile or DEFAULT_PROFILE], overrides(settings)
    return [key for group in groups if "source" not in group for key in group["values"] if key not in given]
