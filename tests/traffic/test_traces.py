import gzip
import random

import pytest

import zcube
from tests.helpers import public_trace
from zcube.testbed.errors import InputError
from zcube.testbed.io.settings import validate
from zcube.traffic.traces import survey
from zcube.traffic.traces.window import TraceSettings

AZURE = "TIMESTAMP,ContextTokens,GeneratedTokens\n"
VIDUR = "arrived_at,num_prefill_tokens,num_decode_tokens\n"
TRACES = {
    "mooncake": '{"timestamp": 1500, "input_length": 20, "output_length": 2}\n\n'
    '{"timestamp": 0, "input_length": 10, "output_length": 1, "hash_ids": [1]}\n',
    "bailian": '{"chat_id": 1, "turn": 1, "timestamp": 0.5, "input_length": 10, "output_length": 1}\n'
    '{"chat_id": 2, "turn": 1, "timestamp": 2, "input_length": 20, "output_length": 2}',
    "commented": '# mine\n{"Timestamp": 0, "input_length": "10", "output_length": 1}\n'
    '{"timestamp": 1500, "input_length": 20, "output_length": 2.0}',
    "azure": AZURE + "2023-11-16 23:59:59.2500000,10,1\r\n2023-11-17 00:00:00.7500000,20,2",
    "azure 2024": AZURE + "2024-05-12 00:00:00+00:00,10,1\n2024-05-12 00:00:01.500000+00:00,20,2\n",
    "zones": AZURE + "2024-05-12 02:00:00+02:00,10,1\n2024/5/12 0:00:01.5 UTC,20,2\n",
    "other dates": AZURE + "16.11.2023 18:17:03.5,10,1\n11/16/2023 6:17:05 PM,20,2\n",
    "spreadsheet days": AZURE + f"45246.5,10,1\n{45246.5 + 1.5 / 86400!r},20,2\n",
    "offsets": AZURE + "2024-05-12 10:00:00 UTC+02:00,10,1\nSun May 12 2024 09:00:01.5 GMT+0100 (British Time),20,2",
    "compact dates": AZURE + "20240512235959,10,1\n20240513000000.5,20,2",
    "a latency called time": "time,arrival_s,input_tokens,output_tokens\nn/a,0,10,1\n0.2,1.5,20,2",
    "mooncake's names in a table": "timestamp,input_length,output_length\n0,10,1\n1.5,20,2",
    "like a scenario or flows": "Workload: chat\nsrc,dst,time (milliseconds),isl,osl\na,b,0,10,1\na,b,1500,20,2",
    "vidur": VIDUR + "0.0,10,1\n1.5,20,2\n",
    "burstgpt": "Timestamp,Session ID,Model,Request tokens,Response tokens,Total tokens,Log Type\n"
    "5,,GPT-4,10,1,11,API log\n6,,GPT-4,0,0,0,API log\n6.5,a,ChatGPT,20,2,22,Conversation log\n",
    "splitwise": "request_id,request_type,application_id,arrival_timestamp,batch_size,prompt_size,token_size\n"
    "0,2,0,0.25,1,10,1\n1,2,0,1.75,1,20,2\n",
    "unit in the heading": "Arrival (ms),Prompt tokens,Completion tokens\n0,10,1\n1500,20,2\n",
    "since 1970": "time,input_tokens,output_tokens\n1700000000000,10,1\n1700000001500,20,2\n",
    "european": "Monday's load;;\n\nARRIVED_AT;NUM_PREFILL_TOKENS;NUM_DECODE_TOKENS\n1,5;20;2\n;;\n0;10;1\n",
    "tabs": (VIDUR + "0,10,1\n" + VIDUR + "1.5,20,2\n").replace(",", "\t"),
}


def window(path, count=None, **settings):
    return validate(TraceSettings, {"trace": path, **settings}).window(count)


def saved(tmp_path, text):
    (tmp_path / "trace").write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / "trace"


@pytest.mark.parametrize("text", TRACES.values(), ids=TRACES)
@pytest.mark.parametrize("save", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))], ids=["plain", "gzip"])
def test_the_format_is_recognised_from_the_content(tmp_path, text, save):
    path = saved(tmp_path, save(text))
    assert [request[:3] for request in window(path).requests] == [(0, 10, 1), (pytest.approx(1.5, abs=2e-6), 20, 2)]
    facts = zcube.inspect(path)
    assert facts["kind"] == "trace"
    assert facts["requests"] == 2
    assert facts["input_tokens"]["max"] == 20


def test_failed_requests_are_counted_and_named(tmp_path):
    path = saved(tmp_path, TRACES["burstgpt"])
    assert zcube.inspect(path)["failed_requests"] == 1
    assert "Left out: 1 more that the trace says failed." in window(path).notes


def test_rows_that_are_commented_out_are_counted(tmp_path):
    assert zcube.inspect(saved(tmp_path, "id,time,isl\n# 1,0,5\n# a remark\n2,1,5"))["commented_rows"] == 1


def test_columns_and_their_unit_can_be_named(tmp_path):
    path = saved(tmp_path, "when,asked,answered\n0,10,1\n250,20,2\n")
    with pytest.raises(InputError, match="trace_columns"):
        zcube.inspect(path)
    columns = {"time": "When", "input_tokens": "asked", "output_tokens": "answered"}
    assert zcube.inspect(path, columns=columns)["time_unit_source"] == "assumed"
    assert window(path, trace_columns=columns | {"time_unit": "ms"}).requests[1][:3] == (0.25, 20, 2)


def test_a_window_is_the_same_whatever_the_order_of_the_rows(tmp_path):
    rng = random.Random(1)
    rows = [f"{100 + index // 5 * 3},{rng.randint(1, 9999)},{index}\n" for index in range(100)]
    chosen = {"trace_start_s": 6, "trace_end_s": 15, "trace_skip": 2}
    in_order = window(saved(tmp_path, VIDUR + "".join(rows)), **chosen).requests
    assert [request.time_s for request in in_order] == [6] * 3 + [9] * 5 + [12] * 5
    rng.shuffle(rows)
    assert window(saved(tmp_path, VIDUR + "".join(rows)), **chosen).requests == in_order
    assert window(tmp_path / "trace", 4, **chosen).requests == in_order[:4]


def test_arrivals_on_a_tick_are_spread_over_it_and_not_over_a_pause(tmp_path):
    path = saved(tmp_path, VIDUR + "".join(f"{time_s},5,5\n" for time_s in (0, 0, 0, 3, 3, 6, 6, 60, 60, 60)))
    assert zcube.inspect(path)["tick_s"] == 3
    assert [request.time_s for request in window(path, spread=True).requests] == [0, 1, 2, 3, 4.5, 6, 7.5, 60, 61, 62]


def test_only_a_shared_prefix_counts_as_repeated(tmp_path):
    line = '{{"chat_id": 1, "turn": 1, "timestamp": 0, "input_length": 48, "output_length": 1, "hash_ids": {}}}\n'
    facts = zcube.inspect(saved(tmp_path, "".join(map(line.format, ([1, 2, 3], [1, 2, 4], [9, 2, 3])))))
    assert facts["block_tokens"] == 16
    assert facts["repeated_prefix_share"] == 32 / 144


def test_a_workload_that_needs_only_prompts_ignores_the_outputs(tmp_path):
    settings = validate(TraceSettings, {"trace": saved(tmp_path, VIDUR + "0,10,\n1,20,n/a\n")})
    assert len(settings.window(2, prompts_only=True).requests) == 2
    with pytest.raises(InputError, match="line 2: output_tokens is empty"):
        settings.window(2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRACES["vidur"], "it has 2 requests, and 3 are needed"),
        (TRACES["mooncake"] + '{"timestamp": 2', "line 4: this is not a JSON object"),
        (TRACES["mooncake"] + "[" * 100_000, "line 4: this is not a JSON object"),
        (TRACES["mooncake"] + '{"timestamp": 2}', "line 4: no 'input_length'"),
        (TRACES["vidur"] + "2,0,1", "line 4: input_tokens is 0"),
        (TRACES["vidur"] + "2024-05-12 00:00:00,1,1", "line 4: time is '2024"),
        (TRACES["azure 2024"] + "12,1,1", "line 4: the time '12' is not a date"),
        (AZURE + "01/02/2024 10:00:00,5,5\n", "line 2: .* day first or month first"),
        (AZURE + "2024-01-02 10:00:00 CST,5,5\n", "line 2: .* is not a date and time"),
        (AZURE + "17:03.9799,5,5\n", "line 2: .* is not a date and time"),
        (VIDUR + "1700000000,1,1\n1700000000000,1,1", "all in one unit"),
        ('{"time": 0, "isl": 1}\n{"time": 0, "isl": 1, "osl": 1}', "line 1: output_tokens is empty"),
        (AZURE, "no requests under the header"),
        ("a,b\n1,2\n", "no header found"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_wrong_trace_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        window(saved(tmp_path, text), 3)


def test_a_trace_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="over the limit of 1 requests"):
        zcube.inspect(saved(tmp_path, TRACES["vidur"]))


def test_the_mooncake_trace_has_the_expected_statistics():
    facts = zcube.inspect(public_trace("mooncake-conversation.jsonl"))
    assert facts["requests"] == 12_031
    assert round(facts["span_s"], 1) == 3537.0
    assert facts["output_tokens"]["p50"] == 350
    assert [facts["input_tokens"][key] for key in ("p50", "p90", "p99", "max")] == [6909, 27_367, 85_401, 126_195]
    assert round(facts["repeated_prefix_share"], 3) == 0.374
    assert round(facts["tick_s"]) == 3


def test_azures_trace_reads_like_vidurs_copy():
    azure, vidur = (window(public_trace(name)).requests for name in ("azure-code.csv", "vidur-code.csv"))
    assert len(azure) == 8819
    assert round(azure[-1].time_s, 1) == 3435.9
    assert azure == vidur
