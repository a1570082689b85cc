from collections.abc import Iterator
from typing import Annotated, Any

import typer

from zcube import api
from zcube.commands.fabric import fabric_lines
from zcube.commands.options import JsonOption, PluginOption, pairs
from zcube.commands.terminal import print_json
from zcube.testbed.io.units import format_size
from zcube.testbed.io.wording import counted

_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}


def inspect(
    file: Annotated[
        str, typer.Argument(help="A trace, a model's config.json or name, a flow list, a topology or a scenario.")
    ],
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHAT=NAME",
            help="Name a trace's time, date, input_tokens or output_tokens column, "
            "or give its time_unit, block_tokens or turns. Repeatable.",
        ),
    ] = None,
    plugin: PluginOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what the testbed understands of a file, units included. Needs no root.

    Example: zcube inspect requests.csv --column time=received --column time_unit=ms
    """
    facts = api.inspect(file, columns=pairs("--column", column, "time=received"))
    if as_json:
        print_json(facts)
    else:
        lines = {
            "trace": _trace,
            "model": _model,
            "flows": _flows,
            "sizes": _sizes,
            "fabric": fabric_lines,
            "scenario": _scenario,
        }
        print(*lines[facts["kind"]](facts), sep="\n")
        # What is shown of a scenario is itself a scenario, so remarks go in it as comments.
        label = "# Note:" if facts["kind"] == "scenario" else "Note:"
        for text in facts["remarks"]:
            print(label, " ".join(text.splitlines()))


def _trace(facts: dict[str, Any]) -> Iterator[str]:
    fields, unit = facts["fields"], _UNITS.get(facts["time_unit"], facts["time_unit"])
    rate = f", {facts['requests_per_s']:.3g} a second" if facts["requests_per_s"] else ""
    requests = counted(facts["requests"], "request")
    if facts["span_s"] is None:
        yield f"A trace ({facts['trace_format']}): {requests}, with lengths only"
    else:
        yield f"A trace ({facts['trace_format']}): {requests} over {facts['span_s']:,.1f} s{rate}"
        columns = " and ".join(repr(fields[name]) for name in ("date", "time") if name in fields)
        yield f"Time    {columns}, in {unit} ({facts['time_unit_source']})"
    yield f"Input   {fields['input_tokens']!r}, in tokens: {_spread(facts['input_tokens'])}"
    if facts["output_tokens"]:
        yield f"Output  {fields['output_tokens']!r}, in tokens: {_spread(facts['output_tokens'])}"
    else:
        yield "Output  no column was recognised; serving will draw lengths"
    if facts["repeats_counted_in"]:
        blocks = f" in blocks of {facts['block_tokens']} tokens" if facts["block_tokens"] else ""
        sampled = facts["repeats_counted_in"]
        sample = f", in the first {sampled:,} requests" if sampled < facts["requests"] else ""
        share = facts["repeated_prefix_share"]
        source = fields["blocks"] if facts["block_tokens"] else fields["session"]
        yield f"Prefix  {source!r}{blocks}: {share:.1%} of input repeats an earlier prefix{sample}"
    if facts["tick_s"]:
        yield f"Arrivals were logged on ticks about {facts['tick_s']:.3g} s apart; workload.spread evens them out."
    if not facts["in_order"]:
        yield "The rows are not in order of time; workloads sort them."


def _model(facts: dict[str, Any]) -> Iterator[str]:
    layers = f"{facts['cache_layers']} of {facts['layers']} layers"
    yield f"A model ({facts['architecture']}): {layers} cache {facts['shape']}"
    yield (
        f"KV cache: {facts['kv_bytes_per_token']:,} bytes a token at 16 bits, "
        f"{facts['kv_bytes_per_token_8_bits']:,} at 8"
    )
    if facts["window_tokens"]:
        yield (
            f"Windows: {facts['window_bytes_per_token']:,} more bytes at 16 bits for each of the last "
            f"{facts['window_tokens']:,} tokens, in {counted(facts['window_layers'], 'layer')}"
        )
    if facts["state_bytes_per_request"]:
        yield (
            f"State: {facts['state_bytes_per_request']:,} bytes a request, "
            f"in {counted(facts['state_layers'], 'layer')} of {facts['state']}"
        )


def _flows(facts: dict[str, Any]) -> Iterator[str]:
    yield f"A flow list: {counted(facts['transfers'], 'transfer')}, starting within {facts['span_s']:,.6g} s"
    yield f"Bytes: {format_size(facts['total_bytes'])} in all; {_spread(facts['bytes'])}"
    yield f"It needs a cluster of at least {facts['gpus_needed']:,} GPUs."


def _sizes(facts: dict[str, Any]) -> Iterator[str]:
    yield f"A flow-size distribution of {counted(facts['points'], 'point')}, for the key `cdf` of random-flows"
    yield f"Bytes: {_spread(facts['bytes'])}"


def _scenario(facts: dict[str, Any]) -> Iterator[str]:
    yield "# A scenario, with its defaults filled in"
    yield facts["resolved"].rstrip()


def _spread(statistics: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:,.0f}" for name, value in statistics.items())
