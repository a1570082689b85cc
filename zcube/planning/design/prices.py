"""The price file: what each switch, transceiver and cable costs."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from zcube.testbed.errors import InputError
from zcube.testbed.io.settings import NotNegative, Rate, Settings
from zcube.testbed.io.units import format_rate, parse_rate
from zcube.testbed.io.yamlfile import SettingsFile

SHIPPED = Path(__file__).with_name("prices.yaml")


class Price(Settings):
    usd: Annotated[NotNegative, Field(le=1e12)]
    source: str = "your price file"

    @model_validator(mode="before")
    @classmethod
    def _plain_number(cls, given: object) -> object:
        return given if isinstance(given, dict) else {"usd": given}


class _Fibre(Settings):
    each: Price | None = None
    per_m: Price | None = None


class Prices(SettingsFile):
    switches: dict[Rate, Price] = Field(default_factory=dict)
    transceivers: dict[Rate, Price] = Field(default_factory=dict)
    copper: dict[Rate, Price] = Field(default_factory=dict)
    fibre: _Fibre = _Fibre()
    breakout: Price | None = None

    @field_validator("switches", "transceivers", "copper", mode="before")
    @classmethod
    def _each_speed_once(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if len({format_rate(parse_rate(key)) for key in given}) < len(given):
            raise InputError("one speed is given twice, in different spellings; keep one")
        return {key: price for key, price in given.items() if price is not None}

    def of(self, table: str, rate_bps: float) -> Price:
        listed = {format_rate(key): price for key, price in getattr(self, table).items()}
        return required_price(listed.get(format_rate(rate_bps)), f"{table}.{speed_name(rate_bps)}")


def required_price(price: Price | None, key: str) -> Price:
    """Returns the price, or raises an error that names its key if the price file does not have it."""
    if price is None:
        raise InputError(f"there is no price for {key}; add it to a price file, and give that with --prices")
    return price


def speed_name(rate_bps: float) -> str:
    """Returns a rate as vendors write it, such as 400G or 51.2T."""
    return format_rate(rate_bps, 12).replace(" ", "").removesuffix("b/s")
