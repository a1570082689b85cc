"""The compute model that `serving` and `moe` share."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import zcube
from zcube.testbed.errors import InputError
from zcube.testbed.io.remarks import collected_remarks
from zcube.testbed.io.settings import validate
from zcube.traffic.compute import aiconfigurator, settings
from zcube.traffic.compute.curves import Curve
from zcube.traffic.compute.layout import Layout
from zcube.traffic.compute.measured import CurveKey, shipped_rows, table_path
from zcube.traffic.compute.pipeline import EXCHANGES, layer_stages, layers_s, popularity
from zcube.traffic.compute.timer import Work
from zcube.traffic.models.bundled import aiconfigurator_folder
from zcube.traffic.models.presets import PRESETS
from zcube.traffic.models.weights import weights_of

needs_extra = pytest.mark.skipif(not aiconfigurator_folder(), reason="needs the extra `profiles`")

SMALL_MODEL = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "num_hidden_layers": 32,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "max_position_embeddings": 131072,
}


@pytest.fixture
def without_extra(monkeypatch):
    monkeypatch.setattr(aiconfigurator, "aiconfigurator_folder", lambda: None)
    monkeypatch.setattr(settings, "aiconfigurator_folder", lambda: None)


def compute(**keys):
    return validate(settings.ComputeSettings, {"gpu": "h200", **keys}).compute()


def pass_s(phase, layout, tokens, context, played=False, **keys):
    return sum(compute(**keys).speeds(phase, layout, played).timer.even_times([Work(tokens, context)]))


def test_a_curve_is_linear_between_its_points_and_beyond_them():
    curve = Curve({0: ([10, 20], [2.0, 3.0]), 100: ([10, 20], [4.0, 7.0])})
    assert curve(15, 50) == pytest.approx(4.0)
    assert curve(40, 0) == pytest.approx(5.0)
    assert curve(10, 300) == pytest.approx(8.0)
    assert curve(5, 0) == pytest.approx(1.5)


@given(st.lists(st.floats(1e-4, 10), min_size=4, max_size=4), st.floats(0.5, 1e6), st.floats(0, 1e7))
def test_a_curve_never_gives_no_time_however_noisy_its_points(times_s, tokens, context):
    assert Curve({100: ([10, 20], times_s[:2]), 200: ([10, 20], times_s[2:])})(tokens, context) > 0


@pytest.mark.usefixtures("without_extra")
@pytest.mark.parametrize(("model", "gpu"), list(itertools.product(PRESETS, ["h100", "h200", "b200"])))
def test_every_preset_has_measured_times_on_three_gpus(model, gpu):
    layouts = [(Layout(8), False), (Layout(1), False)]
    if weights_of(PRESETS[model]).experts:
        layouts += [(Layout(1, 8, 8), False), (Layout(8, 4, 32), True), (Layout(1, 72, 72), True)]
    for phase, bits, (layout, played) in itertools.product(("prefill", "decode"), (8, 16), layouts):
        assert compute(model=model, gpu=gpu, cache_bits=bits).speeds(phase, layout, played).basis == "measured"


def test_times_depend_on_the_model_the_gpu_the_context_and_the_batch():
    usual_s = pass_s("decode", Layout(8), 32, 4000)
    assert pass_s("decode", Layout(8), 32, 100_000) > 1.3 * usual_s
    assert pass_s("decode", Layout(8), 128, 4000) > 1.3 * usual_s
    assert pass_s("decode", Layout(8), 32, 4000, gpu="b200") < 0.9 * usual_s
    assert pass_s("decode", Layout(8), 32, 4000, model="llama-3.1-70b") < 0.6 * usual_s
    assert pass_s("prefill", Layout(8), 8192, 90_000) > 1.5 * pass_s("prefill", Layout(8), 8192, 0)


def test_the_profiles_own_dispatch_and_combine_are_left_out_when_they_are_played():
    gathered, played = (compute().speeds("decode", Layout(1, 8, 8), flag).timer.parts for flag in (False, True))
    assert gathered.collectives(32, 0) > 0.001
    assert played.collectives(32, 0) == 0


def test_serving_and_moe_agree_on_a_step(tmp_path):
    shared = {"model": "deepseek-v3", "gpu": "h200"}
    cluster = {"cluster.gpus": 32, "cluster.nic": "400G", "cluster.gpus_per_server": 8, "fabrics": {"one": "scale-out"}}
    moe = {"type": "moe", "batch": 8, "context_tokens": 2020, "pxn": False, "hop_latency_s": 0, **shared}
    serving = {"type": "serving", "disaggregated": False, "decode": {"ep": 32}, "exchange_overhead_s": 0, **shared}
    serving |= {"lengths": 2000, "prefix_hits": 1, "output_lengths": 40, "clients": 256, "requests": 512}
    step, served = (
        zcube.run("moe", engine="fluid", out=tmp_path / workload["type"], settings=cluster | {"workload": workload})
        for workload in (moe, serving)
    )
    assert served["fabrics"]["one"]["tpot_s"]["mean"] == pytest.approx(
        step["fabrics"]["one"]["moe"]["time_s"], rel=0.02
    )


def test_memory_follows_the_weights_and_their_precision():
    eight, four = (compute(gpu="b200", model="deepseek-v3", weight_bits=bits) for bits in (8, 4))
    assert eight.weight_bytes(Layout(8)) == pytest.approx(671e9 / 8, rel=0.01)
    assert four.weight_bytes(Layout(8)) == eight.weight_bytes(Layout(8)) / 2
    assert eight.weight_bytes(Layout(1, 32, 32)) == pytest.approx(654e9 / 32 + 17e9, rel=0.01)
    assert compute(model="llama-3.1-70b").weight_bytes(Layout(1)) == pytest.approx(70.6e9, rel=0.01)


@pytest.mark.usefixtures("without_extra")
def test_a_model_without_a_profile_gets_a_roofline_that_says_so(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(SMALL_MODEL))
    with collected_remarks() as remarks:
        speeds = compute(model=str(tmp_path)).speeds("decode", Layout(1), False)
    assert speeds.basis == "roofline"
    assert "come from a roofline" in remarks[0]
    # One request reads every weight but the input embeddings, at 80% of 4.8 TB/s.
    assert sum(speeds.timer.even_times([Work(1, 1)])) == pytest.approx(7.505e9 / 3.84e12, rel=0.01)


@pytest.mark.usefixtures("without_extra")
def test_an_unknown_gpu_is_refused_with_the_way_to_more():
    with pytest.raises(InputError, match=r"no GPU 'gb300'.*zcube-testbed\[profiles\]"):
        compute(gpu="gb300")


@needs_extra
def test_the_extra_gives_other_models_and_gpus(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(SMALL_MODEL))
    for keys in ({"model": str(tmp_path)}, {"model": "Qwen/Qwen3-32B", "gpu": "l40s"}):
        assert compute(**keys).speeds("decode", Layout(2), False).basis == "measured"


@needs_extra
def test_the_shipped_tables_are_what_aiconfigurator_gives():
    from aiconfigurator_core.sdk.engine import EngineHandle

    name = aiconfigurator.PRESET_NAMES["llama-3.1-70b"]
    whole = EngineHandle.compile(name, "h200_sxm", "vllm", tp_size=4)
    keys = {"model": "llama-3.1-70b", "backend": "vllm", "cache_bits": 8, "corrections": False}
    assert pass_s("prefill", Layout(4), 4096, 8192, **keys) == pytest.approx(
        whole.predict_prefill_latency(1, 12_288, 8192) / 1000, rel=0.02
    )
    assert pass_s("decode", Layout(4), 64, 8192, **keys) == pytest.approx(
        whole.predict_decode_latency(64, 8192) / 1000, rel=0.01
    )
    key = CurveKey("decode", "attention", Layout(4), 8)
    fresh = aiconfigurator.Profile(name, "h200", "vllm", 8).rows(key)
    assert shipped_rows(table_path("llama-3.1-70b", "h200", "vllm", 8), key) == [list(map(int, row)) for row in fresh]


def test_an_own_table_gives_whole_passes(tmp_path):
    rows = [
        "Phase;Tokens;Context;Time_s",
        "prefill;1000;;0,1",
        "prefill;3000;;0,5",
        "decode;1;100;0,01",
        "Decode;9;100;0,05",
    ]
    (tmp_path / "t.csv").write_text("\r\n".join(rows), encoding="utf-16")
    assert pass_s("prefill", Layout(8), 2000, 0, compute_table=tmp_path / "t.csv") == pytest.approx(0.3)
    assert pass_s("decode", Layout(1), 5, 9999, compute_table=tmp_path / "t.csv") == pytest.approx(0.03)


@pytest.mark.parametrize(
    ("rows", "doubt"),
    [
        ("decode,1,0.024\ndecode,8,0.023", None),
        ("decode,1,0.024\ndecode,8,0.01", "less time for 8 tokens than for 1"),
        ("decode,32,0.01\ndecode,64,0.03", "below a batch of 32 are extrapolated"),
    ],
)
def test_a_doubtful_own_table_gets_a_remark(tmp_path, rows, doubt):
    (tmp_path / "t.csv").write_text(f"phase,tokens,time_s\n{rows}\n")
    with collected_remarks() as remarks:
        pass_s("decode", Layout(1), 1, 1, compute_table=tmp_path / "t.csv")
    assert [doubt in text for text in remarks] == ([True] if doubt else [])


def test_prompts_that_share_a_pass_take_time_even_if_it_falls_with_the_context(tmp_path):
    rows = "prefill,1,0,9\nprefill,2,0,9\nprefill,1,100,1\nprefill,2,100,1"
    (tmp_path / "t.csv").write_text(f"phase,tokens,context,time_s\n{rows}\n")
    timer = compute(compute_table=tmp_path / "t.csv").speeds("prefill", Layout(1), False).timer
    assert timer.attention_s([Work(2, 100)] * 3) == pytest.approx(1)


def test_a_misnamed_column_is_blamed_for_rows_that_look_the_same(tmp_path):
    (tmp_path / "t.csv").write_text("phase,tokens,ctx,time_s\ndecode,1,0,0.01\ndecode,1,9000,0.02\n")
    with pytest.raises(InputError, match="rename 'ctx'"):
        pass_s("decode", Layout(1), 1, 1, compute_table=tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("decode,1,0.01,", "decode at a context of 0 has one row"),
        ("decod,1,0.01,", "line 2: unknown phase 'decod'"),
        ("decode,1,0,", "line 2: tokens and time_s must be above zero"),
        ("decode,1,0.01,\ndecode,1,0.02,", "line 3: an earlier row gives another time"),
        ("decode,1,0.01,4\ndecode,2,0.02,4", "no decode times for a tp of 8"),
    ],
)
def test_a_faulty_own_table_is_refused(tmp_path, rows, message):
    (tmp_path / "t.csv").write_text(f"phase,tokens,time_s,tp\n{rows}\n")
    with pytest.raises(InputError, match=message):
        pass_s("decode", Layout(8), 1, 1, compute_table=tmp_path / "t.csv")


@given(st.lists(st.floats(0, 10), min_size=4, max_size=4), st.integers(1, 12))
def test_the_pipelines_time_is_that_of_going_through_every_layer(times_s, layers):
    stages_s = {stage: time_s for (stage, _), time_s in zip(layer_stages(1), times_s, strict=True)}
    ready_s, free_s = [0.0, 0.0], {True: 0.0, False: 0.0}
    for stage, half in list(layer_stages(2)) * layers:
        ready_s[half] = free_s[stage in EXCHANGES] = max(ready_s[half], free_s[stage in EXCHANGES]) + stages_s[stage]
    assert layers_s(stages_s, 2, layers) == pytest.approx(max(ready_s), abs=1e-9)


@pytest.mark.parametrize("gpus", [16, 72])
def test_popularity_adds_up_to_one_whether_or_not_the_experts_divide(gpus):
    model = weights_of(PRESETS["glm-5"])
    assert popularity(model, 0, gpus, "key") == pytest.approx([1 / gpus] * gpus)
    assert popularity(model, 1.2, gpus, "key").sum() == pytest.approx(1)
