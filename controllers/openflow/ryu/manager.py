"""Loads users' apps and runs them, as `ryu-manager` did. `greenlets.install` must have been called."""

import importlib
import socket
import sys
import traceback
from bdb import BdbQuit
from collections.abc import Sequence
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path

from os_ken import cfg
from os_ken.base.app_manager import AppManager
from os_ken.lib import hub

from zcube.controllers.openflow.choice import REST_PORT
from zcube.controllers.openflow.ryu import names, workarounds
from zcube.controllers.openflow.serve import configure
from zcube.testbed.errors import InputError, MachineError, ZCubeError

_CLOSING_S = 2.0


def load(apps: Sequence[Path | str]) -> list[str]:
    """Import each app, which is a file or a module's name. Returns the modules that are to run."""
    folders = [app.parent for app in apps if isinstance(app, Path)]
    sys.path += map(str, folders)
    sys.dont_write_bytecode = True
    names.install(folders)
    modules = []
    for app in apps:
        module = _import_file(app) if isinstance(app, Path) else _import_module(app)
        if not AppManager.get_instance().load_app(module):
            raise InputError(f"{Path(app).name} has no class that extends OSKenApp or RyuApp")
        modules.append(module)
    # A module such as ryu.topology.api needs an app to run, and notes that on whichever module imported it.
    namespaces = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
    return [*modules, *{app for namespace in namespaces for app in namespace.get("_REQUIRED_APP", ())}]


def run(modules: Sequence[str], port: int, rest_port: int = REST_PORT) -> None:
    """Serve switches on loopback, until interrupted."""
    _check_free(port)
    cfg.CONF.register_opt(cfg.IntOpt("wsapi-port", default=rest_port))
    configure(str(port), "--observe-links")
    workarounds.ignore_false_link_ups()
    workarounds.leave_failed_ports_down()
    manager = AppManager.get_instance()
    manager.load_apps([*modules, "os_ken.controller.ofp_handler"])
    services = manager.instantiate_apps(**manager.create_contexts())
    workarounds.prefer_openflow_13(manager)
    hub.spawn(workarounds.repeat_link_probes)
    try:
        hub.joinall(services)
    finally:
        with hub.Timeout(_CLOSING_S, False):
            manager.close()


def blame(error: BaseException, apps: Sequence[Path | str]) -> str:
    """Describe an error, with the last line of an app that ran."""
    if isinstance(error, ZCubeError):
        return str(error)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in map(str, apps)]
    where = f"{Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else Path(apps[0]).name
    if isinstance(error, BdbQuit):
        return f"{where}: a debugger needs a terminal; use --controller remote, and run the app with `zcube controller`"
    return f"{where}: {type(error).__name__}: {error}"


def _import_module(name: str) -> str:
    try:
        return importlib.import_module(name).__name__
    except ModuleNotFoundError as error:
        raise InputError(f"os-ken has no {name}; copy its file here from Ryu's source") from error


def _import_file(file: Path) -> str:
    """The module is named after its file, so that another app can import it, unless a library has that name."""
    name = file.stem
    if name.isidentifier() and name not in sys.modules and (found := find_spec(name)) and found.origin == str(file):
        return importlib.import_module(name).__name__
    if getattr(sys.modules.get(name), "__file__", None) == str(file):
        return name
    name = f"users_app_{len(sys.modules)}"
    spec = spec_from_file_location(name, file)
    assert spec
    assert spec.loader
    sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return name


def _check_free(port: int) -> None:
    """os-ken would only log that it cannot listen."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise MachineError(f"cannot listen on port {port}; is another controller running? Try --port") from error
