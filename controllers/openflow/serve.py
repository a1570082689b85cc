"""Starts os-ken apps, which os-ken no longer has a command for."""

import functools
import logging
from collections.abc import Callable
from typing import Any

from os_ken import cfg
from os_ken.base.app_manager import AppManager

Handler = Callable[[Any, Any], None]


def configure(port: str, *options: str) -> None:
    """Have os-ken listen on loopback only. Its default is every address."""
    cfg.CONF(args=["--ofp-listen-host", "127.0.0.1", "--ofp-tcp-listen-port", port, *options], default_config_files=[])


def serve(module: str, port: str) -> None:
    logging.basicConfig(level=logging.WARNING)
    configure(port)
    AppManager.run_apps([module, "os_ken.controller.ofp_handler"])


def loud(handler: Handler) -> Handler:
    """Make a handler print its exceptions. os-ken would hide them, and the emulator would keep waiting."""

    @functools.wraps(handler)
    def wrapped(app: Any, event: Any) -> None:
        try:
            handler(app, event)
        except Exception as error:
            print(f"error in {handler.__name__}: {error!r}", flush=True)

    return wrapped
