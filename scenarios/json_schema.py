"""The scenario file's JSON Schema, for editors. It checks single settings; only the loader checks combinations."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from zcube.controllers.policies.registry import POLICIES, USER_PREFIX
from zcube.scenarios.schema import Scenario, with_options
from zcube.testbed.fabrics import SHAPES
from zcube.traffic.workloads.base.schedulers import SCHEDULERS
from zcube.traffic.workloads.registry import WORKLOADS


class _WithoutTitlesOrDefaults(GenerateJsonSchema):
    """Leaves out titles and defaults, which are written for the code; the manual describes each setting for users."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])


def json_schema(engines: Iterable[str]) -> dict[str, Any]:
    workloads = {name: kind.settings for name, kind in WORKLOADS.items()}
    fabrics = {name: with_options(shape) for name, shape in SHAPES.items()}
    models: list[type[BaseModel]] = [Scenario, *fabrics.values(), *workloads.values()]
    references, whole = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_WithoutTitlesOrDefaults
    )
    definitions = whole["$defs"]

    def one_of_types(kinds: dict[str, Any]) -> dict[str, Any]:
        """Return the schema of a block whose `type` key selects one of `kinds`."""
        return {
            "required": ["type"],
            "properties": {"type": {"enum": list(kinds)}},
            "allOf": [
                {"if": {"properties": {"type": {"const": name}}}, "then": references[model, "validation"]}
                for name, model in kinds.items()
            ],
        }

    for definition in definitions.values():
        for key in ("title", "description"):
            definition.pop(key, None)
        fields = definition.get("properties", {})
        for key in fields.keys() & {"senders", "operation", "dims", "lengths", "output_lengths"}:
            # These keys also accept a single string or number.
            fields[key] = {"anyOf": [fields[key], {"type": ["string", "integer"]}]}
        if "policy" in fields:
            fields["policy"] = {
                "anyOf": [{"enum": [*POLICIES, None]}, {"type": "string", "pattern": f"^{USER_PREFIX}"}]
            }
            fields["scheduler"] = {"enum": [*SCHEDULERS, None]}
        if "beside" in fields:
            fields["beside"] = {"$ref": "#/$defs/Workload"}
    definitions["Custom"]["properties"]["cables"] = {"type": "string"}
    scenario = definitions.pop("Scenario")
    scenario["required"].remove("name")
    scenario["properties"] |= {
        "engine": {"enum": list(engines)},
        "fabrics": {
            "type": "object",
            "additionalProperties": {"if": {"type": "string"}, "else": one_of_types(fabrics)},
        },
        "workload": {"$ref": "#/$defs/Workload"},
        "workloads": {"type": "object", "minProperties": 1, "additionalProperties": {"$ref": "#/$defs/Workload"}},
    }
    scenario["oneOf"] = [{"required": ["workload"]}, {"required": ["workloads"]}]
    definitions["Workload"] = one_of_types(workloads)
    for unused in ("FabricSettings", "WorkloadSettings"):
        del definitions[unused]
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A zcube-testbed scenario"}
    return {**head, **scenario, "$defs": definitions}
