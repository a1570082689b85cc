from zcube.options import JsonOption
from zcube.terminal import print_json


def schema(as_json: JsonOption = False) -> None:
    """Print the JSON Schema of scenario files, with which an editor can complete and check them.

    Example: zcube schema > scenario.schema.json
    """
    from scenarios.json_schema import json_schema

    print_json(json_schema())
