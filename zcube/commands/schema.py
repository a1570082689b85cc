from zcube.commands.options import JsonOption, PluginOption
from zcube.commands.terminal import print_json


def schema(plugin: PluginOption = None, as_json: JsonOption = False) -> None:
    """Print the JSON Schema of scenario files, with which an editor can complete and check them.

    Example: zcube schema > scenario.schema.json
    """
    from zcube.engines.registry import ENGINES
    from zcube.scenarios.json_schema import json_schema

    print_json(json_schema(ENGINES))
