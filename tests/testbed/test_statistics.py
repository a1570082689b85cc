import numpy as np
import pytest

from zcube.testbed.statistics.ranking import rank
from zcube.testbed.statistics.summaries import describe, mean_interval, p99_caveat


def test_the_mean_and_percentiles_match_numpy():
    values = np.random.default_rng(1).exponential(size=137)
    expected = {"mean": values.mean(), "p50": np.median(values), "p99": np.quantile(values, 0.99), "max": values.max()}
    assert describe(list(values)).as_dict() == pytest.approx(expected)


def test_unfinished_transfers_count_as_the_slowest():
    assert describe([1.0, None, 2.0, 3.0, None]).as_dict() == {"mean": None, "p50": 3.0, "p99": None, "max": None}


def test_the_interval_covers_the_true_mean_even_when_neighbours_are_alike():
    rng = np.random.default_rng(1)
    intervals = [mean_interval(np.repeat(rng.normal(5, 1, size=40), 5)) for _ in range(1000)]
    assert np.mean([low < 5 < high for low, high in intervals]) == pytest.approx(0.95, abs=0.02)


def test_small_samples_get_no_interval_and_a_caveat_on_their_p99():
    assert mean_interval([1.0] * 9) is None
    assert "the slowest one" in p99_caveat(20)
    assert "slowest 3" in p99_caveat(200)
    assert p99_caveat(5000) is None


def test_a_noisy_fabric_does_not_lead_one_that_is_clearly_slower_yet_faster_than_it():
    times_s = {"best": [1.0] * 20, "tied": [1.01] * 20, "slower": [1.2] * 20, "noisy": [1.0] * 19 + [21.0]}
    ranking = rank({label: dict(enumerate(times)) for label, times in times_s.items()})
    assert (ranking.winners, ranking.leaders()) == (["best", "tied", "noisy"], ["best", "tied"])
    assert ranking.unclear_gaps() == " noisy took 100% longer, but its times vary too much to be sure."
