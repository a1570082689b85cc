"""How a real cluster is shrunk to fit one machine."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from zcube.testbed.io.settings import Positive, Settings


class ScaleSettings(Settings):
    """The parts of the scale that a scenario forces. The engine chooses the others."""

    rate: Annotated[Positive, Field(ge=1)] | None = None
    stretch: Positive | None = None


@dataclass(frozen=True)
class Scale:
    rate: float  # links run at 1/rate of their real rate
    stretch: float  # one real second lasts this many seconds of emulation

    @property
    def size_factor(self) -> float:
        """Emulated bytes per real byte."""
        return self.stretch / self.rate

    def slower(self, times: float) -> "Scale":
        """A scale that sends the same frames over a longer time."""
        return Scale(self.rate * times, self.stretch * times)
