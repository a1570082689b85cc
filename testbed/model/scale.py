"""How a real cluster is shrunk to fit one machine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    rate: float  # links run at 1/rate of their real rate
    stretch: float  # one real second lasts this many seconds of emulation

    @property
    def size_factor(self) -> float:
        """Emulated bytes per real byte."""
        return self.stretch / self.rate

    def slower(self, times: float) -> "Scale":
        """The same frames over a longer time."""
        return Scale(self.rate * times, self.stretch * times)
