"""Writes grades as a table for the teacher, as Gradescope's results.json, and as JUnit XML."""

import json
from pathlib import Path
from xml.etree import ElementTree

from zcube.teaching.grading.grade import Grade, hints_of
from zcube.testbed.io.output import write_csv, write_text

FIRST_COLUMNS = ("submission", "lab", "passed", "score", "out_of")
JUNIT_START = "<?xml version='1.0' encoding='utf-8'?>\n<testsuites"
GRADESCOPE_START = '{\n  "score"'


def table_header(checks: list[str]) -> list[str]:
    return [*FIRST_COLUMNS, *checks, "hints", "student", "lms_id", "late", "held", "notes"]


def write_table(file: Path, grades: list[Grade]) -> None:
    header = table_header([check["name"] for check in grades[0]["checks"]])
    rows = (
        (
            *(grade["submission"], grade["lab"], int(grade["passed"]), grade["score"], grade["out_of"]),
            *(check["score"] for check in grade["checks"]),
            " | ".join(hints_of(grade)),
            *(grade["student"], grade["lms_id"], int(grade["late"]), int(grade["held"]), " | ".join(grade["notes"])),
        )
        for grade in grades
    )
    write_csv(file, header, rows)


def write_gradescope(file: Path, grade: Grade) -> None:
    tests = [
        {
            "name": check["name"],
            "score": check["score"],
            "max_score": check["out_of"],
            "status": "passed" if check["passed"] else "failed",
            "output": check["hint"] or "",
            "output_format": "text",
        }
        for check in grade["checks"]
    ]
    results = {"score": grade["score"], "output": "\n".join(grade["notes"]), "output_format": "text", "tests": tests}
    write_text(file, json.dumps(results, indent=2, ensure_ascii=False) + "\n")


def write_junit(file: Path, grades: list[Grade]) -> None:
    """A suite for each submission, and a test case for each check."""
    root = ElementTree.Element("testsuites", name=grades[0]["lab"])
    for grade in grades:
        counts = {"tests": str(len(grade["checks"])), "failures": str(len(hints_of(grade))), "errors": "0"}
        suite = ElementTree.SubElement(root, "testsuite", {"name": grade["submission"], **counts})
        properties = ElementTree.SubElement(suite, "properties")
        for name, value in (("student", grade["student"]), ("score", grade["score"]), ("out_of", grade["out_of"])):
            ElementTree.SubElement(properties, "property", name=name, value="" if value is None else str(value))
        for check in grade["checks"]:
            case = ElementTree.SubElement(suite, "testcase", name=check["name"], classname=grade["submission"])
            if not check["passed"]:
                failure = ElementTree.SubElement(case, "failure", message=check["hint"] or "")
                failure.text = f"{check['score']} of {check['out_of']}"
        ElementTree.SubElement(suite, "system-out").text = "\n".join(grade["notes"])
    ElementTree.indent(root)
    write_text(file, ElementTree.tostring(root, "utf-8", xml_declaration=True).decode() + "\n")
