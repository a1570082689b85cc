"""Whom the view's server answers, and what a page is fed while a run goes on."""

import base64
import http.client
import json
import socket

import numpy as np
import pytest

from tests.helpers import flows_scenario
from zcube.engines.registry import find_engine
from zcube.live.view.feed import Feed
from zcube.live.view.run_view import RunView
from zcube.live.view.server import listen, serving
from zcube.runner.loading import load_runnable
from zcube.scenarios.jobs import make_jobs
from zcube.testbed.errors import InputError, MachineError
from zcube.testbed.model.observer import JobEnded, JobStarted


@pytest.fixture(scope="module")
def server():
    """Its listener, and the parts that it has been asked to fail."""
    listener, feed, failed = listen(0), Feed(), []

    def fail(fields):
        if not fields["part"]:
            raise InputError("name a part")
        failed.append(fields["part"])

    feed.end("ended", "over")
    with serving(listener, feed, {"fail": fail}):
        yield listener, failed


def ask(listener, method, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", listener.port, timeout=60)
    connection.request(method, path.format(token=listener.token), body, headers)
    answer = connection.getresponse()
    return answer.status, answer.read().decode()


@pytest.mark.parametrize(("method", "path"), [("GET", "/"), ("GET", "/messages"), ("POST", "/actions/fail")])
@pytest.mark.parametrize(
    ("query", "headers"),
    [
        ("", {}),
        ("?token=", {}),
        ("?token={token}x", {}),
        ("?token=%C3%A9", {}),
        ("?token={token}", {"Host": "example.test"}),
        ("?token={token}", {"Host": "127.0.0.1.example.test"}),
        ("?token={token}", {"Origin": "http://example.test"}),
        ("?token={token}", {"Origin": "http://127.0.0.1:1"}),
        ("?token={token}", {"Origin": "null"}),
    ],
)
def test_a_request_without_the_token_or_from_another_site_is_refused(server, method, path, query, headers):
    listener, failed = server
    status, text = ask(listener, method, path + query, "part=refused" if method == "POST" else None, **headers)
    assert status == 403
    assert listener.token not in text
    assert "refused" not in failed


def test_its_own_page_is_answered_also_through_a_tunnel(server):
    listener, failed = server
    assert ask(listener, "GET", "/?token={token}")[1].startswith("<!doctype html>")
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert ask(listener, "POST", "/actions/fail?token={token}", "part=leaf1%3B+id", **tunnel)[0] == 200
    assert failed == ["leaf1; id"]
    assert ask(listener, "POST", "/actions/fail?token={token}") == (400, "name a part")
    assert ask(listener, "POST", "/actions/fail?token={token}", **{"Content-Length": "70000"})[0] == 400
    assert ask(listener, "GET", "/actions/fail?token={token}&part=leaf2")[0] == 404
    assert ask(listener, "POST", "/actions/sh?token={token}")[0] == 404
    assert ask(listener, "GET", "/../pyproject.toml?token={token}")[0] == 404


def test_it_listens_on_loopback_alone_and_a_taken_port_is_an_error():
    listener = listen(0)
    with socket.socket(fileno=listener.descriptor) as handle:
        assert handle.getsockname()[0] == "127.0.0.1"
        with pytest.raises(MachineError, match=f"port {listener.port}"):
            listen(listener.port)


def told(feed, after=0):
    return json.loads(feed.since(after, wait_s=0))["messages"]


def test_a_feed_forgets_old_samples_and_a_track_that_starts_again():
    feed = Feed()
    feed.publish({"type": "track", "id": "a"}, {"type": "track", "id": "b"})
    for number in range(4000):
        feed.publish_sample({"type": "update", "id": "a", "end": number})
    assert [message.get("end") for message in told(feed)] == [None, None, *range(1000, 4000)]
    assert [message["end"] for message in told(feed, after=4001)] == [3999]
    feed.publish({"type": "track", "id": "a"})
    assert [message["id"] for message in told(feed)] == ["b", "a"]


@pytest.mark.parametrize("engine", ["fluid", "roce"])
def test_a_model_is_shown_as_it_runs_and_a_failure_is_told(tmp_path, engine):
    rows = [f"{number / 5000},g0,g21,10MB" for number in range(20)]
    scenario = load_runnable(str(flows_scenario(tmp_path, rows, "fabrics: {z: zcube}")), {}, engine=engine)
    job = find_engine(engine).adapt(make_jobs(scenario, {})["main"]["z"])
    view = RunView(feed := Feed(), "name", engine)

    def run():
        with view.showing():
            view.observe(JobStarted(job, None))
            find_engine(engine).run(job, view)
            view.observe(JobEnded(job, stopped=True))
            raise MachineError("a switch died")

    with pytest.raises(MachineError):
        run()
    messages = told(feed)
    transfers = {one["id"]: one for message in messages for one in message.get("transfers", ())}
    assert len(transfers) == 20
    assert all(one["took"] for one in transfers.values())
    loads = [message["loads"] for message in messages if "loads" in message]
    assert {port for series in loads for port in series["ports"]} == set(np.ravel(transfers[0]["paths"]))
    assert max(max(base64.b64decode(series["values"]), default=0) for series in loads) > 90
    assert messages[-1] == {"type": "state", "state": "failed", "text": "The run failed: a switch died."}
