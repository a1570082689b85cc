"""How a fabric is run, as opposed to how it is wired. A scenario sets these for all fabrics, or for one."""

from pydantic import field_validator

from zcube.controllers.policies.registry import known_policy
from zcube.testbed.io.settings import Settings
from zcube.testbed.model.events import Event
from zcube.testbed.model.miswiring import Mistake
from zcube.testbed.model.roce_settings import RoceSettings, merged
from zcube.testbed.model.transport import CongestionControl, Thresholds, Transport
from zcube.traffic.workloads.base.schedulers import SCHEDULERS

MAX_EVENTS = 1000


class Options(Settings):
    policy: str | None = None
    scheduler: str | None = None
    pfc: bool | None = None
    congestion_control: CongestionControl | None = None
    thresholds: Thresholds | None = None
    roce: RoceSettings | None = None
    events: tuple[Event, ...] | None = None
    miswire: tuple[Mistake, ...] | None = None

    def with_defaults_from(self, shared: "Options") -> "Options":
        """Return these options, with every unset one taken from `shared`, the options of the whole scenario."""
        chosen = {key: getattr(shared if getattr(self, key) is None else self, key) for key in Options.model_fields}
        chosen["roce"] = merged(shared.roce, self.roce)
        return Options.model_construct(**chosen)

    def transport(self) -> Transport:
        """Return the transport that these options describe.

        With PFC the default is no congestion control, because a window of three frames would seldom reach XOFF.
        DCQCN is meant to run with PFC, so it turns that on by default.
        """
        control = self.congestion_control or ("none" if self.pfc else "window")
        pfc = control == "dcqcn" if self.pfc is None else self.pfc
        unset = frozenset(key for key in ("pfc", "congestion_control") if getattr(self, key) is None)
        return Transport(control, pfc, self.thresholds or Thresholds(), self.roce or RoceSettings(), unset)

    @field_validator("policy")
    @classmethod
    def _known_policy(cls, name: str) -> str:
        return known_policy(name)

    @field_validator("scheduler")
    @classmethod
    def _known_scheduler(cls, name: str) -> str:
        return SCHEDULERS.known(name if name.lower() in SCHEDULERS else name.replace("_", "-"))

    @field_validator("congestion_control", mode="before")
    @classmethod
    def _any_case(cls, given: object) -> str:
        return str(given).lower().replace("_", "-")

    @field_validator("events", mode="before")
    @classmethod
    def _check_event_list(cls, given: object) -> object:
        if not isinstance(given, list | tuple) or len(given) > MAX_EVENTS:
            raise ValueError(f"expected a list of up to {MAX_EVENTS:,} events, like [{{at_s: 0.5, down: leaf1}}]")
        return given
