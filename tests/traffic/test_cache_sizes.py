"""The parts of a model's cache: shared indexers, windows and fixed states, and how workloads send them."""

import json
from collections import Counter

import pytest

import zcube
from tests.traffic.test_kv_burst import starts
from tests.traffic.test_models import PLAIN, inspect
from tests.traffic.test_serving import record_of, serve
from zcube.scenarios.files import input_files
from zcube.scenarios.jobs import make_jobs
from zcube.scenarios.loader import load_scenario
from zcube.testbed.errors import InputError
from zcube.testbed.io.remarks import collected_remarks
from zcube.traffic.workloads.serving.sharding import shards, state_shards

SPARSE = {
    "model_type": "glm_moe_dsa",
    "num_hidden_layers": 10,
    "kv_lora_rank": 256,
    "qk_rope_head_dim": 32,
    "index_head_dim": 128,
}
HYBRID = PLAIN | {"num_key_value_heads": 2, "head_dim": 64}  # 512 bytes a token in each layer with attention
DELTA_NET = HYBRID | {
    "model_type": "qwen3_next",
    "linear_num_key_heads": 8,
    "linear_num_value_heads": 16,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 64,
    "linear_conv_kernel_dim": 4,
    "mamba_ssm_dtype": "float32",
}
DELTA_NET_STATE = 3 * (16 * 32 * 64 * 4 + (2 * 8 * 32 + 16 * 64) * 3 * 2)
MAMBA = {"mamba_d_state": 16, "mamba_d_conv": 4, "mamba_expand": 2}
MAMBA_2 = MAMBA | {"mamba_n_groups": 2, "mamba_n_heads": 16, "mamba_d_head": "auto"}
MAMBA_2_LAYER = 1024 * 16 * 4 + (1024 + 2 * 2 * 16) * 3 * 2
EIGHT_GPU_SERVERS = {"cluster": {"gpus": 16, "gpus_per_server": 8}, "fabrics": {"one": "roft,per_leaf=2"}}


@pytest.fixture
def delta_net(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(DELTA_NET))
    return str(tmp_path / "config.json")


@pytest.mark.parametrize(
    ("fields", "indexers"),
    [
        ({}, 10),
        ({"indexer_types": ["full", "shared"] * 5}, 5),
        ({"indexer_types": ["full"] + ["shared"] * 9, "index_topk_freq": 2}, 1),
        ({"index_topk_pattern": "FFSSSFSSSS", "index_topk_freq": 2}, 3),
        ({"index_topk_pattern": ["full", "shared"] * 5}, 5),
        ({"index_topk_freq": 4, "index_skip_topk_offset": 3}, 4),  # layers 0, 1, 2 and 6
        ({"index_topk_freq": 3}, 4),  # layers 0, 1, 4 and 7
        ({"index_topk_freq": 0}, 10),
        ({"layer_types": ["indexed_attention"] * 10}, 10),
        ({"layer_types": ["deepseek_sparse_attention"] * 10, "index_topk_pattern": "FS" * 5}, 5),
        ({"layer_types": ["full_attention"] * 3 + ["indexed_attention"] * 7}, 7),
    ],
)
def test_only_layers_with_their_own_indexer_keep_its_keys(tmp_path, fields, indexers):
    assert inspect(tmp_path, SPARSE | fields)["kv_bytes_per_token"] == 10 * 576 + indexers * 132


@pytest.mark.parametrize(
    ("fields", "token_bytes", "state_bytes"),
    [
        (DELTA_NET, 512, DELTA_NET_STATE),
        (DELTA_NET | {"mamba_ssm_dtype": "bfloat16"}, 512, DELTA_NET_STATE - 3 * 16 * 32 * 64 * 2),
        (MAMBA | {"model_type": "jamba", "attn_layer_period": 2, "attn_layer_offset": 0}, 1024, 2 * 1024 * (64 + 6)),
        (MAMBA_2 | {"model_type": "bamba", "attn_layer_indices": [2]}, 512, 3 * MAMBA_2_LAYER),
        (
            MAMBA_2 | {"model_type": "granitemoehybrid", "layer_types": ["mamba", "attention"] * 2},
            1024,
            2 * MAMBA_2_LAYER,
        ),
        (MAMBA_2 | {"model_type": "falcon_h1", "mamba_expand": 9, "mamba_d_ssm": 1024}, 2048, 4 * MAMBA_2_LAYER),
        (
            {"model_type": "nemotron_h", "hybrid_override_pattern": "M-*E", "mamba_num_heads": 16, "mamba_head_dim": 64}
            | {"ssm_state_size": 16, "conv_kernel": 4, "n_groups": 2},
            512,
            MAMBA_2_LAYER,
        ),
        (
            {"model_type": "kimi_linear", "kv_lora_rank": 100, "qk_rope_head_dim": 10}
            | {
                "linear_attn_config": {
                    "full_attn_layers": [4],
                    "num_heads": 4,
                    "head_dim": 32,
                    "short_conv_kernel_size": 4,
                }
            },
            220,
            3 * (4 * 32 * 32 * 4 + 3 * 4 * 32 * 3 * 2),
        ),
        ({"model_type": "minimax_m1", "attn_type_list": [0, 0, 0, 1]}, 512, 3 * 8 * 64 * 64 * 4),
        ({"model_type": "lfm2", "full_attn_idxs": [1], "conv_L_cache": 3}, 512, 3 * 512 * 2 * 2),
    ],
    ids=lambda value: value["model_type"] if isinstance(value, dict) else "",
)
def test_a_hybrid_models_state_is_sized(tmp_path, fields, token_bytes, state_bytes):
    facts = inspect(tmp_path, HYBRID | fields)
    assert facts["kv_bytes_per_token"] == token_bytes
    assert facts["state_bytes_per_request"] == state_bytes


def test_the_preset_of_qwen3_5_has_its_state():
    assert zcube.inspect("qwen3.5-397b")["state_bytes_per_request"] == 188_743_680 + 3_317_760


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (DELTA_NET | {"linear_key_head_dim": None}, "state of 3 layers is left out, because there is no linear_key"),
        (DELTA_NET | {"mamba_ssm_dtype": None}, "taken to be float32"),
        (HYBRID | {"model_type": "gemma2"}, "windows of 2 layers are left out"),
        (HYBRID | {"model_type": "mistral", "sliding_window": 99}, "only the last 99 tokens"),
    ],
)
def test_what_is_left_out_or_assumed_is_said(tmp_path, config, said):
    (text,) = inspect(tmp_path, config)["remarks"]
    assert said in text


@pytest.mark.parametrize("workload", ["kv-burst", "serving"])
def test_a_models_remarks_are_made_by_the_workloads(tmp_path, workload):
    inspect(tmp_path, DELTA_NET | {"mamba_ssm_dtype": None})
    with collected_remarks() as remarks:
        make_jobs(load_scenario(workload, {"workload.model": str(tmp_path), "workload.requests": 2}))
    assert any("float32" in text for text in remarks)


def test_moe_says_that_it_leaves_the_state_out():
    with collected_remarks() as remarks:
        make_jobs(load_scenario("moe", {"workload.model": "qwen3.5-397b"}))
    assert remarks == ["qwen3.5-397b also keeps 192 MB of state and windows a request, which is left out."]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (SPARSE | {"indexer_types": ["full"]}, "one type for each of the 10 layers"),
        (SPARSE | {"index_topk_pattern": "FX" * 5}, "'X' is not understood"),
        (SPARSE | {"cli_factor": 2}, "cli_factor changes the cache"),
        (HYBRID | {"layer_types": ["indexed_attention"] * 4}, "only with MLA"),
        (HYBRID | {"model_type": "granitemoehybrid"}, "no layer_types"),
        (HYBRID | {"model_type": "bamba", "attn_layer_indices": [4]}, "from 0 to 3"),
        (DELTA_NET | {"mamba_ssm_dtype": "int3"}, "must be float32"),
        (PLAIN | {"num_hidden_layers": 10**9}, "over the limit of 10,000"),
        (PLAIN | {"head_dim": 10**400}, "over the limit"),
    ],
)
def test_a_cache_that_cannot_be_sized_is_refused(tmp_path, config, message):
    with pytest.raises(InputError, match=message):
        inspect(tmp_path, config)


@pytest.mark.parametrize("senders", ["rank0", "rank-to-rank"])
def test_kv_burst_sends_the_state_once_a_request(delta_net, senders):
    transfers = starts(model=delta_net, lengths=1000, requests=2, senders=senders)
    assert sum(transfer.size_bytes for _, transfer in transfers) == 2 * (512_000 + DELTA_NET_STATE)


@pytest.mark.parametrize(("tokens", "in_window"), [(100, 100), (1000, 128)])
def test_a_window_holds_only_the_last_tokens(tokens, in_window):
    ((_, transfer),) = starts(model="gpt-oss-120b", lengths=tokens, requests=1)
    assert transfer.size_bytes == (tokens + in_window) * 36_864


def test_sizes_that_are_set_replace_the_models(delta_net):
    with collected_remarks() as remarks:
        ((_, transfer),) = starts(model=delta_net, lengths=10, requests=1, bytes_per_token=7)
    assert transfer.size_bytes == 70
    assert "set workload.state_bytes" in remarks[0]
    ((_, transfer),) = starts(lengths=10, requests=1, bytes_per_token=7, state_bytes=500)
    assert transfer.size_bytes == 570


def served_transfers(model, **settings):
    settings = {"model": model, "bytes_per_token": None, "requests": 1, "send": "chunks"} | settings
    return [outcome.transfer for outcome in serve(EIGHT_GPU_SERVERS, prefill__chunk_tokens=400, **settings).outcomes]


@pytest.mark.parametrize(
    ("settings", "cache_copies"),
    [
        ({}, 1),
        ({"prefill__split": "layers"}, 1),
        ({"prefill__tp": 1, "decode__tp": 2}, 1),
        ({"decode__tp": 8}, 4),  # four decode ranks hold each head
        ({"connector": "SGLang"}, 4),  # four prefill ranks send each head
    ],
)
def test_serving_sends_the_state_once_however_it_is_split(delta_net, settings, cache_copies):
    transfers = served_transfers(delta_net, **settings)
    assert sum(transfer.size_bytes for transfer in transfers) == cache_copies * 512_000 + DELTA_NET_STATE
    assert sorted(transfer.id for transfer in transfers) == list(range(len(transfers)))


def test_the_state_goes_with_the_last_chunk_from_every_rank(delta_net):
    transfers = sorted(served_transfers(delta_net))
    assert [transfer.size_bytes for transfer in transfers[:4]] == [400 * 256] * 4
    from_rank = {transfer.src: transfer.size_bytes - DELTA_NET_STATE // 8 for transfer in transfers[4:]}
    assert from_rank == dict.fromkeys(range(8), 0) | {0: 200 * 256, 4: 200 * 256}


def test_with_mla_sglang_too_sends_from_the_first_rank_only():
    assert {transfer.src for transfer in served_transfers("deepseek-v3", connector="sglang")} == {0}


def test_in_sglang_every_copy_of_a_head_is_sent():
    assert shards(2, 4, 1, by_layers=False, copies_send=True) == [(rank, 0, 1 / 2) for rank in range(4)]


@pytest.mark.parametrize(("prefill_tp", "decode_tp"), [(1, 4), (4, 4), (8, 2)])
def test_each_rank_sends_and_gets_an_even_share_of_the_state(prefill_tp, decode_tp):
    sent, received = Counter(), Counter()
    for shard in state_shards(prefill_tp, decode_tp, by_layers=False):
        sent[shard.src_rank] += shard.share
        received[shard.dst_rank] += shard.share
    assert sent == dict.fromkeys(range(prefill_tp), 1 / prefill_tp)
    assert received == dict.fromkeys(range(decode_tp), 1 / decode_tp)


def test_the_state_takes_memory():
    settings = {"requests": 2, "rate_per_s": 1000, "output_lengths": 500, "decode__cache_per_gpu": "35GB"}
    first, second = record_of(**settings).requests
    assert second.reserved_s < first.last_token_s
    first, second = record_of(state_bytes="5GB", **settings).requests
    assert second.reserved_s == first.last_token_s


@pytest.mark.parametrize("name", ["./tiny", "tiny", "tiny/", "Tiny-1.5B"])
def test_a_scenario_finds_a_models_folder_beside_itself(tmp_path, name):
    (tmp_path / name).mkdir()
    inspect(tmp_path / name, PLAIN)
    (tmp_path / "s.yaml").write_text(f"fabrics: {{z: zcube}}\nworkload: {{type: kv-burst, model: {name}}}")
    scenario = load_scenario(tmp_path / "s.yaml")
    assert input_files(scenario) == [tmp_path / name / "config.json"]
    assert scenario.workload.token_bytes() == 4 * 8 * 64 * 4


@pytest.mark.parametrize(
    ("scenario", "settings", "message"),
    [
        ("serving", {"prefill.chunk_tokens": 1}, "prefill.chunk_tokens=1 cuts each of 120 requests"),
        ("serving", {"requests": 2_000_000}, "over the limit of 2,000,000; raise prefill.chunk_tokens"),
        ("serving", {"kv_heads": 10**400}, "kv_heads"),
        ("kv-burst", {"bytes_per_token": 10**14}, "a request's cache would have"),
    ],
)
def test_a_workload_past_the_limits_is_refused_with_the_cause(scenario, settings, message):
    with pytest.raises(InputError, match=message):
        make_jobs(load_scenario(scenario, {f"workload.{key}": value for key, value in settings.items()}))
