"""Prompt lengths, in tokens, drawn from distributions that pass through published quantiles."""

import math
import random
from dataclasses import dataclass
from statistics import NormalDist

_z = NormalDist().inv_cdf


@dataclass(frozen=True)
class Lengths:
    """Log-normal in two pieces that meet at the 90th percentile. Nothing is published below the median."""

    p50: int
    p90: int
    p99: int
    longest: int

    def quantile(self, share: float) -> int:
        other_share, other = (0.5, self.p50) if share < 0.9 else (0.99, self.p99)
        slope = math.log(other / self.p90) / (_z(other_share) - _z(0.9))
        return min(self.longest, max(1, round(self.p90 * math.exp(slope * (_z(share) - _z(0.9))))))

    def draw(self, rng: random.Random) -> int:
        return self.quantile(max(rng.random(), 1e-12))


DISTRIBUTIONS = {
    # 2,535 coding-agent requests, callanjfox/kv-cache-tester. The cap, a 200K context window, is assumed.
    "coding": Lengths(102_000, 143_000, 165_000, 200_000),
    # Mooncake's conversation trace: Qin et al., FAST 2025.
    "conversation": Lengths(6_909, 27_367, 85_401, 126_195),
}
