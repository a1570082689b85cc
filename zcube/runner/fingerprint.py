"""Hashes of what decides a run's results: its scenario, its files, and the users' code that it runs."""

import hashlib
import inspect
import sys
import uuid
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from zcube.controllers.policies.choices.user import UserChoice
from zcube.controllers.policies.registry import POLICIES, USER_PREFIX, users_function
from zcube.scenarios.files import relocated
from zcube.scenarios.schema import Scenario
from zcube.testbed.errors import InputError
from zcube.testbed.fabrics import SHAPES
from zcube.testbed.plugins.functions import Function
from zcube.testbed.plugins.registry import Plugin
from zcube.testbed.plugins.source_file import SourceFile
from zcube.traffic.workloads.base.schedulers import SCHEDULERS
from zcube.traffic.workloads.registry import WORKLOADS


def fingerprint(scenario: Scenario, functions: Mapping[str, UserChoice]) -> list[str]:
    """All that decides a run's results, apart from our own code. It is the same wherever the files are."""
    by_content = relocated(scenario, lambda file: Path(file_digest(file)[1], file.name))
    return [by_content.as_yaml(), *(code.sha256 for code in used_code(scenario, functions))]


def file_digest(path: Path) -> tuple[int, str]:
    """The file's size, and its SHA-256."""
    try:
        status = path.stat()
        return status.st_size, _sha256(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def source_digest(file: SourceFile) -> str:
    return digest_of(file.modules)


def digest_of(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()


@lru_cache(maxsize=256)
def _sha256(path: Path, *state: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class UsedCode:
    """A plug-in that a run uses, or a function that routes one of its fabrics."""

    def __init__(self, function: Function, plugin: Plugin[Any] | None = None, routes: Mapping[str, str] = {}) -> None:
        self.names = [" ".join(plugin.key)] if plugin else []
        self.routes = dict(routes)
        self.package = "==".join(found) if plugin and (found := plugin.package) else None
        self.file = None if self.package else function.source_file()
        if self.file:
            self.sha256 = source_digest(self.file)
        elif plugin and self.package:  # an editable install changes while its version stays
            self.sha256 = digest_of((self.package, inspect.getsource(sys.modules[plugin.decorated.__module__])))
        else:  # code that cannot be seen may have changed
            self.sha256 = digest_of(uuid.uuid4())


def used_code(scenario: Scenario, functions: Mapping[str, UserChoice]) -> list[UsedCode]:
    plugins: list[Plugin[Any] | None] = [WORKLOADS.plugin(block.type) for block in scenario.named_workloads().values()]
    routing = []
    for label, fabric in scenario.fabrics.items():
        options = fabric.with_defaults_from(scenario)
        plugins += [SHAPES.plugin(fabric.type), SCHEDULERS.plugin(options.scheduler or "random")]
        if label in functions or (options.policy or "").startswith(USER_PREFIX):
            choice = functions.get(label) or users_function(options.policy or "")
            routing.append(UsedCode(choice.function, routes={label: choice.name}))
        elif options.policy:
            plugins.append(POLICIES.plugin(options.policy))
    distinct = {plugin.key: plugin for plugin in plugins if plugin}
    return [*(UsedCode(plugin.function, plugin) for plugin in distinct.values()), *routing]
