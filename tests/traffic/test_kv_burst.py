import random
from collections import Counter, defaultdict

import numpy as np
import pytest

from zcube.testbed.errors import InputError
from zcube.testbed.fabrics.shape import Cluster
from zcube.testbed.io.settings import validate
from zcube.traffic.workloads.common.lengths import PROMPTS
from zcube.traffic.workloads.kv_burst.settings import KvBurst


def starts(seed=1, gpus=32, **settings):
    (case,) = validate(KvBurst, {"type": "kv-burst", **settings}).cases(Cluster(gpus=gpus), seed).values()
    return case.workload.starts


def sending_gpus(**settings):
    return {transfer.src for _, transfer in starts(**settings)}


def receiving_gpus(**settings):
    return {transfer.dst for _, transfer in starts(**settings)}


def test_a_cache_is_its_tokens_times_the_models_bytes_per_token():
    assert {transfer.size_bytes for _, transfer in starts(model="DeepSeek-V3", lengths=1000)} == {70_272_000}


@pytest.mark.parametrize(
    ("name", "quantiles"), [("coding", (102_000, 143_000, 165_000)), ("conversation", (6909, 27_367, 85_401))]
)
def test_drawn_lengths_have_the_published_quantiles(name, quantiles):
    rng = random.Random(1)
    drawn = [PROMPTS[name].draw(rng) for _ in range(50_000)]
    assert np.percentile(drawn, (50, 90, 99)) == pytest.approx(quantiles, rel=0.04)


def test_the_sender_mapping_decides_which_gpus_send():
    assert sending_gpus(senders="rank0") == {0, 8}
    assert receiving_gpus(senders="rank0") == set(range(16, 32))
    assert sending_gpus(senders="all") == set(range(16))
    assert receiving_gpus(senders="all") == set(range(16, 32))
    shards = [transfer for _, transfer in starts(senders="rank-to-rank", requests=1, lengths=1001, bytes_per_token=3)]
    assert [(shard.src % 8, shard.dst % 8) for shard in shards] == [(rank, rank) for rank in range(8)]
    assert sum(shard.size_bytes for shard in shards) == 3003


def test_pool_sizes_and_placement_decide_which_servers_send():
    assert sending_gpus(prefill_servers=3) == {0, 8, 16}
    assert receiving_gpus(prefill_servers=3) == set(range(24, 32))
    assert sending_gpus(decode_servers=3) == {0}
    assert receiving_gpus(decode_servers=3) == set(range(8, 32))
    assert sending_gpus(placement="interleaved") == {0, 16}
    assert receiving_gpus(placement="interleaved") == {*range(8, 16), *range(24, 32)}
    assert len({frozenset(sending_gpus(placement="random", seed=seed)) for seed in range(8)}) > 1


@pytest.mark.parametrize("arrivals", ["poisson", "bursty", "synchronised"])
@pytest.mark.parametrize(("senders", "nics"), [("rank0", 2), ("all", 16), ("rank-to-rank", 16)])
def test_the_offered_load_is_the_stated_one(arrivals, senders, nics):
    schedule = starts(arrivals=arrivals, senders=senders, requests=3200, load=0.7)
    bits = 8 * sum(transfer.size_bytes for _, transfer in schedule)
    assert bits / schedule[-1][0] / (nics * 400e9) == pytest.approx(0.7, rel=0.02)


def test_each_arrival_pattern_has_its_expected_gaps_or_bursts():
    gaps = np.diff([start_s for start_s, _ in starts(arrivals="poisson", requests=4000)])
    assert gaps.std() / gaps.mean() == pytest.approx(1, rel=0.08)
    bursts = Counter(start_s for start_s, _ in starts(arrivals="bursty", burst=5, requests=4000))
    assert 4000 / len(bursts) == pytest.approx(5, rel=0.1)
    rounds = defaultdict(list)
    for start_s, transfer in starts(arrivals="synchronised", senders="all", requests=64):
        rounds[start_s].append(transfer)
    assert len(rounds) == 4
    for sent in rounds.values():
        assert len({transfer.src for transfer in sent}) == 16
        assert len({transfer.dst for transfer in sent}) == 16


def test_a_trace_gives_lengths_and_if_asked_its_pattern(tmp_path):
    (tmp_path / "t.csv").write_text("arrived_at,num_prefill_tokens\n5,1\n10,2\n10,3\n11,4\n14,5\n")
    schedule = starts(trace=tmp_path / "t.csv", trace_skip=1, requests=4, arrivals="trace", bytes_per_token=10)
    assert [transfer.size_bytes for _, transfer in schedule] == [20, 30, 40, 50]
    assert [start_s / schedule[-1][0] for start_s, _ in schedule] == pytest.approx([0, 0, 0.25, 1])


def test_the_seed_decides_everything():
    assert starts(seed=3) == starts(seed=3) != starts(seed=4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"senders": "rank-0"}, "did you mean 'rank0'"),
        ({"model": "glm5"}, "did you mean 'glm-5'"),
        ({"lengths": "codin"}, "did you mean 'coding'"),
        ({"prefill_servers": 4}, "do not fit"),
        ({"gpus": 8}, "do not fit"),
        ({"arrivals": "trace"}, "no trace is given"),
        ({"load": 0}, "load: should be greater than"),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        starts(**settings)
