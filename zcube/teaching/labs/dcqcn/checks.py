"""Runs the student's incast on the roce engine, with their five settings and nothing else of their scenario."""

from collections.abc import Callable

import pytest

from zcube.teaching.checking.submission import Submission
from zcube.teaching.labs.dcqcn.variant import Result, Variant
from zcube.testbed.errors import located
from zcube.testbed.io.units import parse_size
from zcube.testbed.io.yamlfile import parse_yaml

_TOLERANCE = 0.02


@pytest.fixture(scope="module")
def result(variant: Variant, submission: Submission) -> Result:
    text = submission.text("scenario.yaml")
    with located("Your scenario.yaml"):
        scenario = parse_yaml(text)
    settings = scenario.get("roce") if isinstance(scenario, dict) else None
    assert isinstance(settings, dict), "Your scenario.yaml has no block `roce`. Keep it, with the five settings in it."
    for key in sorted(settings.keys() ^ variant.settings.keys() | {key for key in settings if not settings[key]}):
        fault, advice = ("has no value for", "Put it back") if key in variant.settings else ("sets", "Remove it")
        pytest.fail(
            f"The block `roce` of your scenario.yaml {fault} {key:.40}. It must have just the five settings. {advice}."
        )
    with located("Your scenario.yaml"):
        kmin_kb, kmax_kb = (parse_size(settings[key]) / 1000 for key in ("kmin", "kmax"))
        assert kmin_kb <= kmax_kb, f"You set kmin to {kmin_kb:g} kB, but kmax is only {kmax_kb:g} kB. Raise kmax."
        measured = variant.incast.run(settings)
    assert kmin_kb >= (1 - _TOLERANCE) * variant.burst_queue_kb, (
        f"You set kmin to {kmin_kb:g} kB, but then the switch would mark the short burst. "
        "Make kmin at least as deep as the queue that the burst builds."
    )
    assert float(settings["increase_timer_us"]) >= variant.least_timer_us, (
        f"You set increase_timer_us to {settings['increase_timer_us']}, but your NICs cannot go below "
        f"{variant.least_timer_us}. Use that value or a higher one."
    )
    return measured


@pytest.mark.check("the burst", points=20)
@pytest.mark.parametrize(
    ("key", "advice"),
    [
        ("burst_queue_kb", "While the senders send, the port sends too. Subtract what leaves from what arrives."),
        ("burst_delay_us", "Turn the queue's kilobytes into bits, and divide them by the port's rate."),
    ],
)
def test_the_burst(variant: Variant, submission: Submission, key: str, advice: str) -> None:
    given = submission.number(key)
    is_right = given == pytest.approx(getattr(variant, key), rel=_TOLERANCE)
    assert is_right, f"You answered {given:g} for `{key}`, but that is not the value for your burst. {advice}"


@pytest.mark.check("full speed", points=30)
def test_full_speed(variant: Variant, result: Result) -> None:
    assert result.time_ms <= variant.goal.time_ms, (
        f"With your settings, the incast ends after {result.time_ms:.2f} ms, but it must end within "
        f"{variant.goal.time_ms:g} ms. The link is idle while the senders recover from a cut. "
        "Lower increase_timer_us first. Then change rai: one that is too high causes further cuts."
    )


@pytest.mark.check("short queue", points=50)
def test_short_queue(variant: Variant, result: Result, credit: Callable[[float], None]) -> None:
    assert result.queue_kb <= variant.goal.queue_kb, (
        f"With your settings, the mean queue is {result.queue_kb:.0f} kB, but it may be at most "
        f"{variant.goal.queue_kb:g} kB. Let the switch mark sooner, with a lower kmin or kmax, or a higher pmax. "
        "If the queue is many times kmin, the senders recover too fast: lower rai."
    )
    credit(0.3)
    assert result.time_ms <= variant.goal.time_ms, (
        f"With your settings, the mean queue is {result.queue_kb:.0f} kB, which is short enough. But an idle link has "
        "no queue either, so this counts in full only at full speed. Meet that goal too."
    )
