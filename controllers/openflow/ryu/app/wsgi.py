"""`ryu.app.wsgi`: gives an app a REST interface on loopback. It has no WebSockets."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import routes
import webob
import webob.exc
from gevent.pywsgi import WSGIServer
from os_ken import cfg

from zcube.testbed.errors import MachineError

HEX_PATTERN = "0x[0-9a-z]+"
DIGIT_PATTERN = "[1-9][0-9]*"

Method = TypeVar("Method", bound=Callable[..., Any])
Request = webob.Request


class Response(webob.Response):
    """It takes text as its body, whatever its content type."""

    def __init__(self, *args: Any, charset: str = "UTF-8", **kwargs: Any) -> None:
        super().__init__(*args, charset=charset, **kwargs)


class ControllerBase:
    """One is made for each request. `data` is what the app gave to `WSGIApplication.register`."""

    parent: "WSGIApplication"

    def __init__(self, req: Any, link: Any, data: Any, **config: Any) -> None:
        vars(self).update(config, req=req, link=link, data=data)


def route(
    name: str, path: str, methods: Sequence[str] | None = None, requirements: Mapping[str, str] | None = None
) -> Callable[[Method], Method]:
    """Mark a controller's method as the one that answers at a path, such as `/table/{dpid}`."""
    options = {"conditions": {"method": methods} if methods else {}, "requirements": requirements or {}}

    def mark(method: Method) -> Method:
        vars(method).setdefault("routes", []).append((name, path, options))
        return method

    return mark


class WSGIApplication:
    """The context that an app asks for as `_CONTEXTS = {"wsgi": WSGIApplication}`. It serves once it is made."""

    def __init__(self) -> None:
        self.mapper = routes.Mapper()
        self.registory: dict[str, Any] = {}  # each controller's data, by its class's name; Ryu spelt it so
        self._server = WSGIServer(("127.0.0.1", cfg.CONF.wsapi_port), self, log=logging.getLogger("wsgi"))
        try:
            self._server.start()
        except OSError as error:
            raise MachineError(f"cannot serve REST on port {cfg.CONF.wsapi_port}; try --wsapi-port") from error
        logging.getLogger("wsgi").info("REST at http://127.0.0.1:%d", self._server.server_port)

    def register(self, controller: type[ControllerBase], data: Any = None) -> None:
        for action in dir(controller):
            for name, path, options in getattr(getattr(controller, action), "routes", ()):
                self.mapper.connect(name, path, controller=controller, action=action, **options)
        if data is not None:
            self.registory[controller.__name__] = data

    def close(self) -> None:
        self._server.stop(timeout=0)

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        try:
            response = self._answer(Request(environ))
        except webob.exc.HTTPException as refusal:
            response = refusal
        except Exception:
            logging.getLogger("wsgi").exception("a request has ended with an error")
            response = webob.exc.HTTPInternalServerError()
        if response is None or isinstance(response, str | bytes):
            response = Response(response or b"")
        body: Iterable[bytes] = response(environ, start_response)
        return body

    def _answer(self, request: Any) -> Any:
        # It has no password, so no web page that the user visits may reach it.
        if request.domain not in ("127.0.0.1", "localhost") or request.headers.get("Origin", request.host_url) != (
            request.host_url
        ):
            raise webob.exc.HTTPForbidden("use the address 127.0.0.1, and not from another site's page")
        if not (found := self.mapper.match(environ=request.environ)):
            raise webob.exc.HTTPNotFound
        request.urlvars = dict(found)
        kind, action = found.pop("controller"), found.pop("action")
        controller = kind(request, routes.URLGenerator(self.mapper, request.environ), self.registory.get(kind.__name__))
        controller.parent = self
        return getattr(controller, action)(request, **found)
