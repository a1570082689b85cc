"""The blocks of summary.json that name links and transfers: hot links, events, PFC and miswiring."""

from pydantic import AliasChoices, Field

from zcube.testbed.io.result_model import ResultModel

MAX_NAMED = 20  # transfers in any one list


class NamedTransfer(ResultModel):
    id: int
    src: str
    dst: str


class HotLink(ResultModel):
    """A switch port that was offered more than its rate."""

    port: str
    from_node: str = Field(validation_alias=AliasChoices("from", "from_node"), serialization_alias="from")
    to: str
    tier: str
    rate_bps: float
    load: float
    overloaded_s: float
    peak_offered_bps: float
    peak_at_s: float
    peak_queued_bytes: int | None
    transfers_at_peak: int
    transfers: list[NamedTransfer]


class EventResult(ResultModel):
    """What the scenario's events of one moment did."""

    at_s: float
    what: str
    recovery_s: float | None
    recovery_wall_s: float | None
    transfers_hit: int
    transfers: list[int]
    cut_off_gpus: list[str]


class PauseRoot(ResultModel):
    """A congested port that set pauses off."""

    port: str
    link: str
    pauses: int


class PfcVictim(NamedTransfer):
    completion_s: float
    fair_s: float  # what fair sharing of the same links would have taken
    paused_at: str
    root: str


class PfcResult(ResultModel):
    pauses: int
    paused_ports: int
    paused_nic_ports: int
    peak_held_bytes: int
    roots: list[PauseRoot]
    victim_count: int
    victims: list[PfcVictim]
    deadlock: list[str]


class BufferCycle(ResultModel):
    """Links whose buffers could wait for each other in a cycle, and so deadlock under PFC."""

    from_s: float
    links: list[str]


class CablingFault(ResultModel):
    kind: str
    fix: str


class CablingCheck(ResultModel):
    """The keys that reports use. The rest is as `zcube verify --json` gives it."""

    source: str
    faults: list[CablingFault]
