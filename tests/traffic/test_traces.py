import statistics

import pytest

from testbed.errors import InputError
from tests.helpers import public_trace
from traffic.traces import read_window

TRACES = {
    "mooncake": '{"timestamp": 1500, "input_length": 20}\n\n{"timestamp": 0, "input_length": 10, "hash_ids": [1]}\n',
    "azure": "TIMESTAMP,ContextTokens,GeneratedTokens\r\n2023-11-16 23:59:59.2500000,10,1\r\n"
    "2023-11-17 00:00:00.7500000,20,1",
    "azure with zones": "TIMESTAMP,ContextTokens\n2024-05-12 02:00:00+02:00,10\n2024/5/12 0:00:01.5 UTC,20\n",
    "other dates": "TIMESTAMP,ContextTokens\n16.11.2023 18:17:03.5,10\n11/16/2023 6:17:05 PM,20\n",
    "commented": '# mine\n{"timestamp": 0, "input_length": 10}\n{"timestamp": 1500, "input_length": 20}',
    "vidur": "arrived_at,num_prefill_tokens,num_decode_tokens\n0.0,10,1\n1.5,20,1\n",
}


@pytest.mark.parametrize("text", TRACES.values(), ids=TRACES)
def test_formats_are_told_apart_by_content(tmp_path, text):
    (tmp_path / "trace").write_bytes(text.encode())
    first, second = read_window(tmp_path / "trace", 0, 2)
    assert (second.time_s - first.time_s, first.input_tokens, second.input_tokens) == (1.5, 10, 20)
    assert read_window(tmp_path / "trace", 1, 1) == [second]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRACES["vidur"], "it has 2 requests, and 3 are needed"),
        (TRACES["mooncake"] + '{"timestamp": 2', "line 4: this is not a JSON object"),
        (TRACES["mooncake"] + '{"timestamp": 2}', "line 4: no 'input_length'"),
        (TRACES["vidur"] + "2,0,1", "line 4: input_tokens is 0"),
        ("TIMESTAMP,ContextTokens\n01/02/2024 10:00:00,5\n", "line 2: .* day first or month first"),
        ("TIMESTAMP,ContextTokens\n17:03.9799,5\n", "line 2: .* is not a date and time"),
        ("a,b\n1,2\n", "no header found"),
    ],
)
def test_a_wrong_trace_is_explained(tmp_path, text, message):
    (tmp_path / "trace").write_text(text)
    with pytest.raises(InputError, match=message):
        read_window(tmp_path / "trace", 0, 3)


@pytest.mark.parametrize(
    ("name", "requests", "span_s", "median", "longest"),
    [("mooncake-conversation.jsonl", 12_031, 3537.0, 6909, 126_195), ("azure-code.csv", 8819, 3435.9, 1469, 7437)],
)
def test_published_traces(name, requests, span_s, median, longest):
    window = read_window(public_trace(name), 0, requests)
    tokens = [request.input_tokens for request in window]
    assert window[-1].time_s - window[0].time_s == pytest.approx(span_s, abs=0.05)
    assert (statistics.median(tokens), max(tokens)) == (median, longest)
