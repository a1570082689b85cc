"""Checks that the manual agrees with the product."""

import json
import os
import re
import shlex

import jsonschema
import typer
import yaml

from tests.helpers import ROOT, zcube_command
from tests.manual.pages import PAGES
from zcube.commands.app import app
from zcube.engines.registry import ENGINES
from zcube.scenarios.json_schema import json_schema


def commands(group=None, path=()):
    group = group or typer.main.get_command(app)
    yield path, group
    for name, command in getattr(group, "commands", {}).items():
        yield from commands(command, (*path, name))


def test_every_help_has_an_example_with_options_that_exist():
    for path, command in commands():
        words = shlex.split(command.help.partition("Example: ")[2].removeprefix("sudo "))
        assert words[: 1 + len(path)] == ["zcube", *path]
        known = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known
        assert not path or f"zcube {path[0]}" in (ROOT / "docs/commands.md").read_text()


def test_completion_and_version():
    asked = {"_ZCUBE_COMPLETE": "complete_bash", "COMP_WORDS": "zcube lab ch", "COMP_CWORD": "2"}
    assert zcube_command(env=os.environ | asked).stdout.split() == ["check"]
    assert zcube_command("--version").stdout.startswith("zcube-testbed 0.")


def test_the_json_schema_is_current_and_takes_our_scenarios_but_no_misspelling():
    schema = json.loads((ROOT / "docs/scenario.schema.json").read_text())
    assert schema == json_schema(ENGINES), "run: zcube schema > docs/scenario.schema.json"
    validator = jsonschema.Draft202012Validator(schema)
    for file in [*ROOT.glob("scenarios/builtin/*.yaml"), *ROOT.glob("tests/formats/*/results/scenario.yaml")]:
        validator.validate(yaml.safe_load(file.read_text()))
    assert not validator.is_valid(
        {"fabrics": {"a": {"type": "zcube", "per_leaf": 4}}, "workload": {"type": "kv-burst"}}
    )


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), f"{page.name}: {target}"
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
            ], anchor
