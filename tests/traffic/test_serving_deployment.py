"""Batched prefill, prefix caches, conversations, retries, shared GPUs and the steady state."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import zcube
from tests.helpers import ROOT, read_csv
from tests.traffic.test_serving import record_of, serve
from zcube.testbed.errors import InputError
from zcube.testbed.io.remarks import collected_remarks
from zcube.traffic.workloads.serving.metrics import token_metrics
from zcube.traffic.workloads.serving.prefix_cache import BlockCache
from zcube.traffic.workloads.serving.steady_state import OVERLOADED

TOGETHER = {"rate_per_s": 1e9}


def block_trace(tmp_path, *prompts):
    """Each prompt is a list of ids, for blocks of 512 tokens."""
    rows = (
        {"timestamp": 10_000 * index, "input_length": 512 * len(ids), "output_length": 1, "hash_ids": ids}
        for index, ids in enumerate(prompts)
    )
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return {
        "trace": tmp_path / "t.jsonl",
        "requests": len(prompts),
        "bytes_per_token": "1MB",
        "prefix_cache": "instance",
    }


def cached(record):
    return [request.prompt.cached_tokens for request in record.requests]


def test_a_scenario_with_fixed_speeds_gives_the_times_that_a_release_stored(tmp_path):
    stored = ROOT / "tests/formats/1-serving"
    zcube.run(stored / "results/scenario.yaml", out=tmp_path, engine="fluid")
    for new, old in zip(
        *(read_csv(folder / "zcube/requests.csv") for folder in (tmp_path, stored / "results")), strict=True
    ):
        assert (new["prefill_gpu"], new["decode_gpu"]) == (old["prefill_gpu"], old["decode_gpu"])
        assert float(new["ttft_s"]) == pytest.approx(float(old["ttft_s"]))
        assert float(new["latency_s"]) == pytest.approx(float(old["latency_s"]))


def test_prefill_batches_requests_up_to_its_chunk():
    record = record_of(clients=4, requests=8, prefill__max_batch=8, prefill__chunk_tokens=2500)
    # The first pass has two prompts and half of the third; the second has the other half and the fourth.
    assert [request.computed_s for request in record.requests[:4]] == pytest.approx([2.5, 2.5, 4, 4], rel=0.002)


def test_a_prefix_cache_evicts_the_ends_of_its_oldest_prompts(tmp_path):
    trace = block_trace(tmp_path, [1, 2, 3], [4, 5], [1, 2, 3, 6])
    assert cached(record_of(**trace, prefill__cache_per_gpu=4 * 512 * 10**6)) == [0, 0, 1024]
    assert cached(record_of(**trace, prefill__cache_per_gpu=4 * 512 * 10**6, prefill__host_cache_per_gpu="1GB")) == [
        0,
        0,
        1536,
    ]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 6)), max_size=12), st.integers(0, 10))
def test_what_a_prefix_cache_keeps_of_a_prompt_is_its_beginning(prompts, capacity):
    cache = BlockCache(capacity)
    for family, length in prompts:
        cache.add(range(10 * family, 10 * family + length))
        assert cache.hits(range(10 * family, 10 * family + 6)) >= min(length, capacity)
    kept = [cache.hits(range(10 * family, 10 * family + 6)) for family in range(4)]
    assert sum(kept) == min(capacity, len({(family, block) for family, length in prompts for block in range(length)}))


@pytest.mark.parametrize(("routing", "hits"), [("round-robin", [0, 0, 0, 0]), ("cache-aware", [0, 0, 1024, 1024])])
def test_cache_aware_routing_finds_the_instance_that_has_the_prefix(tmp_path, routing, hits):
    trace = block_trace(tmp_path, [1, 2], [3, 4], [3, 4, 5], [1, 2, 6])
    assert cached(record_of(**trace, prefill_servers=2, prefill__routing=routing)) == hits


def test_a_turn_waits_for_the_last_answer_and_resends_it():
    settings = {"turns": 3, "turn_lengths": 100, "think_s": 2, "output_lengths": 50, "lengths": 1024}
    first, second, third, other = record_of(requests=4, rate_per_s=0.001, prefix_cache="instance", **settings).requests
    assert [turn.prompt.input_tokens for turn in (first, second, third, other)] == [1024, 1174, 1324, 1024]
    assert [turn.prompt.cached_tokens for turn in (first, second, third, other)] == [0, 1024, 1152, 0]
    assert second.arrived_s == pytest.approx(first.last_token_s + second.prompt.think_s)
    assert third.arrived_s > second.last_token_s


def test_a_delayed_turn_of_a_trace_waits_for_the_modelled_answer(tmp_path):
    rows = [{"timestamp": 0}, {"delay": 500}]
    rows = [row | {"session_id": "a", "input_length": 1000, "output_length": 101} for row in rows]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    first, second = record_of(trace=tmp_path / "t.jsonl", requests=2, output_lengths=None, gpu="h200").requests
    assert first.last_token_s == pytest.approx(2.2)
    assert second.arrived_s == pytest.approx(2.7)


def test_a_looped_trace_keeps_its_rate_and_gains_no_hits(tmp_path):
    record = record_of(**block_trace(tmp_path, [1, 2], [1, 3]) | {"requests": 6, "loop": True})
    assert [request.arrived_s for request in record.requests] == [0, 10, 20, 30, 40, 50]
    assert cached(record) == [0, 512] * 3


def test_copies_of_a_trace_multiply_its_rate(tmp_path):
    record = record_of(**block_trace(tmp_path, [1], [2, 3], [4, 5, 6], [7]) | {"requests": 8, "copies": 2})
    assert [request.arrived_s for request in record.requests] == [0, 0, 10, 10, 20, 20, 30, 30]
    assert [request.prompt.input_tokens // 512 for request in record.requests] == [1, 3, 2, 1, 3, 1, 1, 2]
    assert not any(cached(record))


def test_a_request_whose_cache_is_cut_off_is_retried_on_another_instance():
    events = {"events": [{"at_s": 1.1, "down": "g0"}]}
    (request,) = record_of(events, requests=1, prefill_servers=2).requests
    assert (request.retries, request.failed, request.prefill_gpu) == (1, False, 1)
    assert request.first_token_s == pytest.approx(1.1 + 1 + 0.2)
    assert record_of(events, requests=1, prefill_servers=2, retries=0).requests[0].failed


def test_gpus_that_do_both_phases_send_nothing_and_prefill_holds_up_decode():
    settings = {"disaggregated": False, "output_lengths": 101, "prefill__max_batch": 1, "decode__workers": 1}
    run = serve(clients=2, requests=4, **settings)
    first, second, *_ = run.records["main"].requests
    assert run.outcomes == []
    assert first.first_token_s == pytest.approx(1)
    # The second prompt's pass gives the first request one token; 99 steps of 10 ms follow.
    assert second.first_token_s == pytest.approx(2.01)
    assert first.last_token_s == pytest.approx(3)


def test_a_run_on_shared_gpus_has_a_report(tmp_path):
    settings = {
        "workload.disaggregated": False,
        "workload.decode.tp": 8,
        "workload.lengths": 2000,
        "workload.output_lengths": 20,
    }
    summary = zcube.run("serving", engine="fluid", out=tmp_path, settings=settings)
    assert summary["fabrics"]["zcube"]["network_bytes"] == {"kv": 0, "experts": 0}
    assert summary["fabrics"]["zcube"]["tokens_per_s_per_gpu"] > 0
    assert summary["fabrics"]["zcube"]["decode_memory_waiting"] == 0
    page = (tmp_path / "report.html").read_text()
    assert "no cache is sent" in page
    for words in ("waiting for a cache", "Sending caches is", "Its transfers", "stayed inside its server"):
        assert words not in page


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, []),
        (
            {"disaggregated": False, "prefill__ep": 2},
            ["Ignored prefill.ep, prefill.cache_per_gpu, prefill_servers, decode_servers and send"],
        ),
        ({"think_s": 1}, ["Ignored think_s"]),
        ({"think_s": 1, "turns": 2}, []),
        ({"prefill__host_cache_per_gpu": "1GB"}, ["Ignored prefill.host_cache_per_gpu"]),
        ({"prefill__host_cache_per_gpu": "1GB", "turns": 2, "prefix_cache": "instance"}, []),
        ({"compute_table": "unread.csv"}, ["Ignored compute_table for prefill", "Ignored compute_table for decode"]),
    ],
)
def test_keys_that_have_no_effect_are_named(keys, expected):
    with collected_remarks() as remarks:
        serve(requests=4, **keys)
    assert [text.split(", because")[0] for text in remarks] == expected


def test_an_own_table_needs_no_gpu_that_the_model_fits(tmp_path):
    (tmp_path / "t.csv").write_text("phase,tokens,time_s\nprefill,1,0.1\nprefill,9,0.1\ndecode,1,0.02\ndecode,9,0.02")
    table = {"compute_table": tmp_path / "t.csv", "prefill": None, "decode": None, "output_lengths": 11, "requests": 1}
    with collected_remarks() as remarks:
        (request,) = record_of(**table).requests
    assert request.last_token_s - request.first_token_s == pytest.approx(0.2)
    assert "given 40 GB of cache" in remarks[0]
    with pytest.raises(InputError, match="the weights take"):
        record_of(**table, gpu="h200")


def test_a_request_that_does_not_fit_gets_only_advice_that_can_be_followed():
    small = {"gpu": "h200", "model": "llama-3.1-70b", "bytes_per_token": None, "decode__cache_per_gpu": 40}
    with pytest.raises(InputError, match=r"in 40 B on each GPU\); raise decode.cache_per_gpu, or raise decode.tp"):
        serve(**small, cache_bits=8)
    with pytest.raises(InputError, match=r"raise decode\.ep, set cache_bits to 8"):
        serve(**small | {"model": "gpt-oss-120b"})


def test_the_notes_give_the_handover_that_each_ttft_includes(tmp_path):
    settings = {"workload.requests": 4, "workload.corrections": {"handover_s": 0.25}}
    zcube.run("serving", engine="fluid", fabrics="zcube", out=tmp_path, settings=settings)
    assert "Each TTFT includes 250 ms" in (tmp_path / "report.html").read_text()


def test_a_short_run_withholds_the_throughput_that_a_long_one_gives():
    settings = {"rate_per_s": 0.5, "output_lengths": 10_001}  # an answer takes 100 s
    short, long = (token_metrics(record_of(requests=count, **settings)) for count in (40, 1000))
    assert (short.steady, short.tokens_per_s_per_gpu, short.goodput_requests_per_s) == (False, None, None)
    assert long.steady
    assert long.tokens_per_s_per_gpu == pytest.approx(0.5 * 10_001 / 2, rel=0.05)


def test_a_run_leaves_out_more_than_its_warm_up_if_decode_is_still_filling():
    metrics = token_metrics(record_of(clients=200, requests=400, warm_up=0, output_lengths=10_001))
    assert metrics.measured_s[0] > 30
    assert metrics.tokens_per_s_per_gpu == pytest.approx(10_001 / 2, rel=0.1)


def test_conversations_that_are_still_building_up_are_no_steady_state():
    settings = {"turns": 6, "think_s": 100, "rate_per_s": 0.5, "turn_lengths": 1, "output_lengths": 2}
    short, long = (token_metrics(record_of(requests=count, **settings)) for count in (240, 4800))
    assert short.tokens_per_s_per_gpu is None
    assert long.requests_per_s == pytest.approx(0.5, rel=0.1)


def test_the_handover_is_no_queue():
    settings = {"prefill__tokens_per_s_per_gpu": None, "prefill__time_factor": 0.001, "bytes_per_token": 1}
    record = record_of(gpu="h200", corrections={"handover_s": 5}, requests=60, rate_per_s=10, warm_up=0, **settings)
    assert record.requests[0].started_s == 5
    assert token_metrics(record).steady


def test_an_overloaded_run_has_no_steady_state():
    metrics = token_metrics(record_of(requests=300, load=1.3))
    assert (metrics.unsteady_because, metrics.tokens_per_s_per_gpu) == (OVERLOADED, None)


@pytest.mark.parametrize(("percentile", "ttft_s", "met"), [(50, 6.2, True), (90, 10.2, False)])
def test_an_slo_is_judged_at_its_percentile(percentile, ttft_s, met):
    record = record_of(requests=11, warm_up=0, slo={"ttft_s": 7, "percentile": percentile}, **TOGETHER)
    judged = token_metrics(record).at_slo_percentile
    assert (judged.ttft_s, judged.met) == (pytest.approx(ttft_s), met)


def test_a_small_cluster_that_names_no_gpu_is_not_refused_for_its_memory():
    usual = {"prefill": None, "decode": None, "bytes_per_token": None, "requests": 2}
    assert "measured profiles" in record_of(**usual).compute
    with pytest.raises(InputError, match=r"prefill: the weights take 743 GB of each h200.*raise prefill.ep"):
        serve(gpu="h200", **usual)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"decode__ep": 2}, "set decode_servers to a multiple of 2, or lower decode.ep"),
        ({"decode__ep": 2, "decode_servers": 2, "model": "llama-3.1-70b"}, "has no experts"),
        (
            {"decode__dp": 2, "decode__ep": 1, "decode_servers": 2},
            "decode.dp=2 makes workers of 2 GPUs, which need ep=2",
        ),
        ({"prefill__workers": 2}, "prefill.workers=2 needs 2 GPUs"),
        ({"loop": True}, "loop needs a trace"),
        ({"weight_bits": 6}, "weight_bits: expected 4, 8 or 16"),
        ({"lengths": 10**8, "bytes_per_token": 1, "prefill__chunk_tokens": 1, "clients": 1}, "over the limit of 1e"),
    ],
)
def test_a_deployment_that_cannot_be_built_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        serve(**settings)
