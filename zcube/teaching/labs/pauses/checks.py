"""Runs the student's bystanders beside the incast, on the roce engine. Only who was paused, and for what, counts."""

from collections.abc import Callable

import pytest

from zcube.teaching.checking.submission import Submission
from zcube.teaching.labs.pauses.variant import PER_SERVER, Pair, Variant
from zcube.testbed.errors import located
from zcube.testbed.model.fabric import parse_gpu

Credit = Callable[[float], None]


@pytest.mark.check("root", points=30)
def test_root(variant: Variant, submission: Submission, credit: Credit) -> None:
    if not variant.asked:
        root = submission.answer("root")
        assert root in variant.incast.last_hops, (
            f"You answered {root:.40}, but it is not the root of the first pauses. Begin at an early pause of a GPU's "
            "port, and follow `waited_for_id` until it is empty. That row's `waited_for` is the root."
        )
        return
    answers = list(zip(variant.asked, submission.answers("roots", len(variant.asked)), strict=True))
    credit(sum(given == root for (_, root), given in answers) / len(answers))
    for (number, root), given in answers:
        assert given == root, (
            f"You answered {given:.40} for pause {number}, but it is not the root. Look at that pause's `waited_for`. "
            "If that port was paused at the same time, go on from its pause. If it was not, it is the root."
        )


@pytest.mark.check("victim", points=40)
def test_victim(variant: Variant, submission: Submission, credit: Credit) -> None:
    src, dst = pair = _bystander(variant, submission, "victim")
    assert not variant.victim or src == variant.victim[0], (
        f"Your victim is sent by g{src}, but it must be sent by g{variant.victim[0]}. Choose a receiver for that GPU."
    )
    ports, paused = variant.incast.ports_of(pair), variant.incast.paused_ports(pair)
    assert paused.intersection(ports), (
        f"You gave g{src} → g{dst} as the victim, but the incast pauses none of its ports. "
        "Choose a pair that shares a link between two switches with the incast."
    )
    credit(0.5)
    port = submission.answer("paused_at")
    assert port in ports, (
        f"You gave {port:.40} as `paused_at`, but g{src} → g{dst} does not leave by that port. "
        "`zcube route` shows the ports of both its paths."
    )
    assert port in paused, (
        f"You gave {port} as `paused_at`, but the incast does not pause that port. "
        "Find a port of your victim in the column `port` of pauses.csv."
    )


@pytest.mark.check("safe bystander", points=30)
def test_safe_bystander(variant: Variant, submission: Submission) -> None:
    src, dst = pair = _bystander(variant, submission, "safe")
    assert not variant.safe or dst == variant.safe[1], (
        f"Your safe transfer goes to g{dst}, but it must go to g{variant.safe[1]}. Choose a sender for that GPU."
    )
    assert variant.incast.crosses_receivers_switch(pair), (
        f"You gave g{src} → g{dst} as safe, but it crosses neither switch of g{variant.incast.receiver}. "
        "Choose a pair in which one GPU shares a switch with that receiver."
    )
    paused = sorted(variant.incast.paused_ports(pair).intersection(variant.incast.ports_of(pair)))
    assert not paused, (
        f"You gave g{src} → g{dst} as safe, but it is a victim too: it leaves by {paused[-1]}, which is paused. "
        "Choose a pair that shares no link with the incast."
    )


def _bystander(variant: Variant, submission: Submission, key: str) -> Pair:
    incast, names = variant.incast, submission.answers(key, 2)
    with located(f"Your `{key}`"):
        src, dst = (parse_gpu(name, incast.gpus) for name in names)
    assert src // PER_SERVER != dst // PER_SERVER, (
        f"You gave g{src} → g{dst} as `{key}`, but those GPUs share a server and use NVLink. "
        "Choose GPUs in different servers."
    )
    is_apart = dst != incast.receiver and src not in incast.senders
    assert is_apart, (
        f"You gave g{src} → g{dst} as `{key}`, but it shares a NIC with the incast, so it is not a bystander. "
        "Choose another sender or receiver."
    )
    return src, dst
