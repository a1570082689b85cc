"""The view's web server. It answers only on loopback, to its own page, and to whoever has the token."""

import json
import re
import secrets
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from zcube.live.view.feed import Feed
from zcube.reports.view.page import page
from zcube.testbed.errors import InputError, MachineError, ZCubeError

DEFAULT_PORT = 8765  # the Vagrantfile forwards it

Action = Callable[[Mapping[str, str]], object]

_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, since a tunnel's may differ
_MOST_BODY_BYTES = 65_536
_POLL_S = 5.0
_QUIET_S, _LONGEST_GOODBYE_S = 0.4, 10.0
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Listener(NamedTuple):
    """A listening socket and its token. A sandbox that inherits the descriptor can serve on it too."""

    descriptor: int
    port: int
    token: str

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.port}/?token={self.token}"


def listen(port: int | None) -> Listener:
    """Without a `port`, on the default one, or on any if that is taken."""
    for tried in (DEFAULT_PORT, 0) if port is None else (port,):
        try:
            handle = socket.create_server(("127.0.0.1", tried))
        except OSError as error:
            failure = error
        else:
            number = handle.getsockname()[1]
            return Listener(handle.detach(), number, secrets.token_urlsafe(24))
    raise MachineError(f"cannot listen on port {tried}, which is in use or not allowed; choose another") from failure


@contextmanager
def serving(listener: Listener, feed: Feed, actions: Mapping[str, Action] | None = None) -> Iterator[None]:
    """Serve during the block, and then until open pages have had the last messages."""
    server = _Server(listener, feed, actions or {})
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    try:
        yield
    finally:
        deadline = time.monotonic() + _LONGEST_GOODBYE_S
        while (server.polling or time.monotonic() < server.polled_s + _QUIET_S) and time.monotonic() < deadline:
            time.sleep(0.05)
        server.shutdown()
        server.server_close()


class _Server(ThreadingHTTPServer):
    def __init__(self, listener: Listener, feed: Feed, actions: Mapping[str, Action]) -> None:
        super().__init__(("127.0.0.1", listener.port), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = socket.socket(fileno=listener.descriptor)
        self.socket.set_inheritable(False)
        self.token, self.feed, self.actions, self.page = listener.token, feed, actions, page().encode()
        self.polling: set[object] = set()  # the requests for messages that are being answered
        self.polled_s = 0.0


class _RefusalError(Exception):
    """Its arguments are a status and a sentence."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def handle(self) -> None:
        with suppress(ConnectionError):  # the page was closed
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing: addresses hold the token."""

    def do_GET(self) -> None:
        self._answer(self._get)

    def do_POST(self) -> None:
        self._answer(self._post)

    def _answer(self, method: Callable[[str, dict[str, str]], None]) -> None:
        path, _, query_text = self.path.partition("?")
        query = dict(parse_qsl(query_text))
        try:
            self._check_sender(query.get("token", ""))
            method(path, query)
        except _RefusalError as refusal:
            self._send(refusal.args[0], "text/plain", refusal.args[1].encode(errors="replace"))

    def _check_sender(self, token: str) -> None:
        """Another site's page would send its own name: as Origin, or as Host if its name now leads here."""
        host = self.headers.get("Host", "")
        if not _OWN_HOST.fullmatch(host) or self.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise _RefusalError(HTTPStatus.FORBIDDEN, "This server answers only its own page, at 127.0.0.1.")
        if not secrets.compare_digest(token.encode(errors="replace"), self.server.token.encode()):
            raise _RefusalError(HTTPStatus.FORBIDDEN, "Open the whole address that zcube printed, with its token.")

    def _get(self, path: str, query: dict[str, str]) -> None:
        if path == "/":
            self._send(HTTPStatus.OK, "text/html", self.server.page)
        elif path == "/messages" and re.fullmatch(r"[0-9]{1,12}", after := query.get("after", "0")):
            self.server.polling.add(self)
            try:
                self._send(HTTPStatus.OK, "application/json", self.server.feed.since(int(after), _POLL_S))
            finally:
                self.server.polled_s = time.monotonic()
                self.server.polling.discard(self)
        else:
            raise _RefusalError(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _post(self, path: str, query: dict[str, str]) -> None:
        if not (action := self.server.actions.get(path.removeprefix("/actions/"))):
            raise _RefusalError(HTTPStatus.NOT_FOUND, "There is no such action. Only a shell's page has any.")
        try:
            result = action(self._fields())
        except ZCubeError as error:
            status = HTTPStatus.BAD_REQUEST if isinstance(error, InputError) else HTTPStatus.INTERNAL_SERVER_ERROR
            raise _RefusalError(status, str(error)) from error
        self._send(HTTPStatus.OK, "application/json", json.dumps(result).encode())

    def _fields(self) -> Mapping[str, str]:
        """The request's form. A field that is left out is empty."""
        length = self.headers.get("Content-Length", "0")
        if not re.fullmatch(r"[0-9]{1,9}", length) or int(length) > _MOST_BODY_BYTES:
            raise InputError(f"a request has at most {_MOST_BODY_BYTES:,} bytes")
        return defaultdict(str, parse_qsl(self.rfile.read(int(length)).decode(errors="replace")))

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
