"""Lets an app say `import ryu`. os-ken is Ryu, continued under another name."""

import importlib
import sys
from collections.abc import Iterable
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType


class _Alias(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] == "ryu" and find_spec(_renamed(name)):
            return ModuleSpec(name, self, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        """Put the os-ken module itself under the Ryu name. A copy would not do: events are known by their classes."""
        real = sys.modules[module.__name__] = importlib.import_module(_renamed(module.__name__))
        vars(real).update(
            {name.replace("OSKen", "Ryu"): value for name, value in vars(real).items() if "OSKen" in name}
        )


def install(app_folders: Iterable[Path]) -> None:
    """A module of `ryu.app` is looked for in os-ken, then among ours, and then in the `app_folders`."""
    importlib.import_module("os_ken.app").__path__.extend(map(str, [Path(__file__).with_name("app"), *app_folders]))
    sys.meta_path.insert(0, _Alias())
    for name in ("ryu.base.app_manager", "ryu.exception"):  # `from ryu.base import …` would find them unrenamed
        importlib.import_module(name)


def _renamed(name: str) -> str:
    return "os_ken" + name.removeprefix("ryu")
