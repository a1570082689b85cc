"""One request on its way through prefill, the fabric and decode."""

import zcube
from figures.drawing import Box, Drawing

MODEL, PROMPT_TOKENS, NIC_BPS = "glm-5", 100_000, 400e9


def prefill_and_decode() -> Drawing:
    cache_bytes = PROMPT_TOKENS * zcube.inspect(MODEL)["kv_bytes_per_token"]
    drawing = Drawing(330, "A prefill GPU makes the KV cache, the fabric carries it, and a decode GPU makes the answer")

    prefill, decode = Box(215, 70, 170, 84), Box(635, 70, 170, 84)
    drawing.box(prefill, "pale-blue", "Prefill GPU\nreads the prompt,\nmakes the KV cache")
    drawing.box(decode, "pale-blue", "Decode GPU\nreads the KV cache,\nmakes the tokens")
    drawing.line([(14, 70), prefill.left()], "black arrow")
    drawing.text((68, 52), "Prompt", "centre bold")
    drawing.text((68, 98), f"{PROMPT_TOKENS:,}\ntokens", "centre")
    drawing.line([prefill.right(), decode.left()], "orange thick arrow")
    drawing.text((425, 52), f"KV cache: {cache_bytes / 1e9:.0f} GB", "centre bold")
    drawing.text(
        (425, 98), f"crosses the fabric in\n{8 * cache_bytes / NIC_BPS:.1f} s at {NIC_BPS / 1e9:.0f} Gb/s", "centre"
    )
    drawing.line([decode.right(), (826, 70)], "black arrow")
    drawing.text((772, 52), "Answer", "centre bold")

    for y, name in ((160, "Prefill"), (196, "Fabric"), (232, "Decode")):
        drawing.text((20, y), name, "bold")
    drawing.box(Box(155, 160, 110, 26), "group", "waits")
    drawing.box(Box(330, 160, 240, 26), "pale-blue", "computes")
    drawing.box(Box(505, 196, 110, 26), "pale-orange", "transfer")
    for token in range(6):
        drawing.box(Box(580 + 43 * token, 232, 40, 26), "pale-blue", "step")
    drawing.line([(100, 254), (100, 264), (560, 264), (560, 254)], "black")
    drawing.text((330, 280), "time to first token (TTFT)", "centre")
    drawing.line([(689, 254), (689, 264), (729, 264), (729, 254)], "black")
    drawing.text((700, 280), "time per output token (TPOT)", "centre")
    drawing.source(f"The cache is that of the model {MODEL}. The timeline is not to scale.")
    return drawing
