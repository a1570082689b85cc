import json
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.helpers import ROOT, ZCUBE, read_csv, wait_until, zcube_command, zcube_in_process
from tests.teaching.course import checked, edit, refusal, secret_file, solved, started, zipped

CANVAS_HEAD = (
    "Student,ID,SIS User ID,SIS Login ID,Section,Essay (70),Lab 1: Wiring (71),Current Score\n"
    ",,,,,Manual Posting,,\n"
    "    Points Possible,,,,,5.00,20.00,(read only)\n"
)
MOODLE_HEAD = (
    '\ufeffIdentifier,"Full name","Email address",Status,Grade,"Maximum Grade","Grade can be changed",'
    '"Last modified (submission)","Last modified (grade)","Feedback comments"\n'
)


@pytest.fixture
def right(tmp_path_factory):
    return lambda student: (solved("wiring", student, tmp_path_factory.mktemp("key")) / "wiring.py").read_text()


def without_savings(text):
    return text.replace("return TO_BUY", "return 0 * TO_BUY")


def without_stamp(text):
    return text.partition("\n")[2]


@pytest.mark.slow
def test_a_canvas_zip_of_thirty_mixed_submissions_becomes_a_gradebook(tmp_path, right):
    starter = (started("wiring", "s13", tmp_path / "started") / "wiring.py").read_text()
    uploads = [  # each student's files, and their points out of 100
        ({"wiring.py": right("s0")}, 100),
        ({"Wiring-2.py": right("s1")}, 100),
        ({"wiring.py.txt": right("s2").encode("utf-16")}, 100),
        ({"lab1.zip": zipped({"lab1/wiring.py": right("s3"), "__MACOSX/lab1/._wiring.py": "x"})}, 100),
        ({"a.zip": zipped({"b.zip": zipped({"x/y/wiring.py": right("s4")})})}, 100),
        ({"wiring.py": "print('testing')\n" + right("s5") + "input()\n"}, 100),
        ({"wiring.py": without_stamp(right("s6")), "photo.png": b"\x89PNG"}, 100),
        ({"wiring.py": without_savings(right("s7")), "LATE wiring-1.py": right("s7")}, 100),
        ({"LATE wiring.py": without_savings(right("s8"))}, 70),
        ({"wiring.py": without_savings(right("s9"))}, 70),
        ({"wiring.py": right("s0")}, 0),  # a copy of a friend's
        ({"wiring.py": without_stamp(right("s0"))}, 0),
        ({"wiring.py": (ROOT / "tests/teaching/released/wiring/wiring.py").read_text()}, 0),
        ({"wiring.py": starter}, 0),
        ({"wiring.py": "def broken(:\n"}, 0),
        ({"wiring.py": "import os\nos._exit(0)\n"}, 0),
        ({"wiring.py": "while True:\n    print('x' * 999)\n" + right("s16")}, 100),
        ({"essay.pdf": b"%PDF"}, 0),
        ({"lab1.zip": zipped({"../../wiring.py": right("s18")})}, 0),
        ({"lab1.zip": b"not a zip", "wiring.py": right("s19")}, 100),
        ({"my solution.py": right("s20").replace("\n", "\r\n").encode("utf-8-sig")}, 100),
        ({"wiring.py": (right("s21") + "# café\n").encode("cp1252")}, 100),
        ({"wiring.py": right("s22").replace("return LINKS[n, k]", "return 1 / 0")}, 80),
        *(({"wiring.py": right(f"s{number}")}, 100) for number in range(23, 30)),
    ]
    names = [f"{['李', 'Иванова', 'Müller', 'حسن', 'Smith'][number % 5]}, A{'a' * number}" for number in range(31)]
    files = {"notes.txt": "stray", ".DS_Store": ""}
    for number, (own, _) in enumerate(uploads):
        for order, (file, content) in enumerate(own.items()):
            late = "LATE_" if file.startswith("LATE ") else ""
            prefix = f"{names[number].lower().replace(', ', '')}_{late}{500 + number}_{9000 + order}"
            files[f"{prefix}_{file.removeprefix('LATE ')}"] = content
    (tmp_path / "submissions.zip").write_bytes(zipped(files))
    rows = (f'"{name}",{500 + n},u{n},s{n},Networks,4.00,,80\n' for n, name in enumerate(names))
    (tmp_path / "class.csv").write_text(CANVAS_HEAD + "".join(rows))
    options = ("--roster", "class.csv", "--secret", secret_file(tmp_path))
    done = zcube_command("lab", "check", "wiring", "submissions.zip", *options, cwd=tmp_path)

    points, *book = read_csv(tmp_path / "submissions-gradebook.csv")
    assert list(points.values()) == ["Points Possible", "", "", "", "", "20"]
    assert list(points) == ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Lab 1: Wiring (71)"]
    assert {row["ID"]: (row["Student"], float(row["Lab 1: Wiring (71)"])) for row in book} == {
        str(500 + number): (names[number], score / 5) for number, (_, score) in enumerate(uploads)
    }
    grades = {row["student"]: row for row in read_csv(tmp_path / "submissions-grades.csv")}
    assert {student for student, row in grades.items() if row["late"] == "1"} == {"s7", "s8"}
    assert "started for s0, but was graded as s10's" in grades["s10"]["notes"]
    assert "SyntaxError at line 1" in grades["s14"]["hints"]
    assert "outside its folder" in grades["s18"]["hints"]
    assert f"Nothing was handed in by: {names[30]}." in done.stdout
    assert "belong to no student: notes.txt." in done.stdout
    assert "Иванова, Aa: 100 of 100" in done.stderr
    assert "xxx" not in done.stdout + done.stderr
    assert done.returncode == 1


def test_a_moodle_zip_becomes_a_worksheet_and_junit(tmp_path, right):
    files = {
        "李 雷_7_assignsubmission_file/wiring.py": right("li@example.edu"),
        "Zoë <b>_8_assignsubmission_file_/x/wiring.py": without_savings(right("zoe@example.edu")),
    }
    (tmp_path / "all.zip").write_bytes(zipped(files))
    (tmp_path / "sheet.csv").write_text(
        MOODLE_HEAD + '"Participant 7","李 雷",li@example.edu,"Submitted for grading",,10.00,Yes,-,-,\n'
        '"Participant 8","Zoë <b>",zoe@example.edu,"Submitted - 2 hours late",,10.00,Yes,-,"Monday, 9:00",\n'
    )
    options = ("--roster", tmp_path / "sheet.csv", "--secret", secret_file(tmp_path))
    result = checked("wiring", tmp_path / "all.zip", *options, "--junit", tmp_path / "junit.xml")
    zoe, li = read_csv(result["gradebook"])
    assert list(li.values()) == ["Participant 7", "李 雷", "10", "", ""]
    assert zoe["Grade"] == "7"
    assert zoe["Last modified (grade)"] == "Monday, 9:00"
    assert zoe["Feedback comments"].startswith("<p>savings: Your zcube_switches(")
    assert result["warnings"] == ["Late: Zoë <b>."]
    suites = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert [(suite.get("name"), suite.get("failures")) for suite in suites] == [("Zoë <b>", "1"), ("李 雷", "0")]
    assert [case.get("name") for case in suites.iter("testcase") if case.find("failure") is not None] == ["savings"]
    assert [one["score"] for one in checked(1, tmp_path / "all.zip", *options, "--skip-late")["submissions"]] == [
        0,
        100,
    ]


def test_without_a_roster_two_claims_to_one_id_are_held_back(tmp_path, right):
    files = {"ada_1_5_wiring.py": right("a"), "bob_2_6_wiring.py": right("a"), "cy_3_7_wiring.py": right("c")}
    (tmp_path / "all.zip").write_bytes(zipped(files))
    result = checked("wiring", tmp_path / "all.zip", "--secret", secret_file(tmp_path), "--assignment", "Lab 1")
    assert [one["held"] for one in result["submissions"]] == [True, True, False]
    assert [(row["ID"], row["Lab 1"]) for row in read_csv(result["gradebook"])] == [("", "100"), ("3", "100")]
    (tmp_path / "other.txt").write_text("the secret of another course")
    assert "no student's code comes from this" in refusal(
        "check", 1, tmp_path / "all.zip", "--secret", tmp_path / "other.txt", "--assignment", "Lab 1"
    )


@pytest.mark.parametrize(
    ("roster", "rows"),
    [
        ("Student ID,Name\n104,Ada Lovelace\n105,Bob Stone\n", []),  # nobody is called wangvictor
        ("Student,ID,SIS User ID,Section\nAda,101,104,A\nVictor,104,105,A\n", [("104", "0")]),
    ],
)
def test_a_copy_earns_nothing_although_its_owner_handed_nothing_in(tmp_path, right, roster, rows):
    (tmp_path / "all.zip").write_bytes(zipped({"wangvictor_104_5_wiring.py": right("104")}))
    (tmp_path / "class.csv").write_text(roster)
    result = checked(1, tmp_path / "all.zip", "--secret", secret_file(tmp_path), "--roster", tmp_path / "class.csv")
    assert [(row["ID"], row["wiring"]) for row in read_csv(result["gradebook"])[1:]] == rows


def test_a_teachers_edits_survive_grading_again(tmp_path, right):
    (tmp_path / "all.zip").write_bytes(zipped({"ada_1_5_wiring.py": right("a")}))
    result = checked(1, tmp_path / "all.zip")
    edit(Path(result["gradebook"]), "ada,1,,,,100", "ada,1,,,,90")
    checked(1, tmp_path / "all.zip")
    assert read_csv(tmp_path / "all-gradebook-earlier-1.csv")[1]["wiring"] == "90"
    edit(Path(result["csv"]), ",hints", ",oral,hints")
    assert "give another --out" in refusal("check", 1, tmp_path / "all.zip")


def test_gradescope_gets_one_submissions_results(tmp_path, right):
    (tmp_path / "submission/lab1").mkdir(parents=True)
    (tmp_path / "submission/lab1/wiring.py").write_text(without_savings(right("ada")))
    options = ("--student", "Ada", "--secret", secret_file(tmp_path), "--gradescope", tmp_path / "out/results.json")
    checked("wiring", tmp_path / "submission", *options)
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert results["score"] == 70
    assert [(test["name"], test["score"], test["max_score"], test["status"]) for test in results["tests"]] == [
        ("GPU ports", 50, 50, "passed"),
        ("switch links", 20, 20, "passed"),
        ("savings", 0, 30, "failed"),
    ]


def test_a_folder_of_folders_keeps_its_columns_and_names_print_as_they_are(tmp_path):
    for name in ("=李雷", "empty"):
        (tmp_path / name).mkdir()
    (tmp_path / "=李雷/wiring.py").write_text((ROOT / "tests/teaching/released/wiring/wiring.py").read_text())
    done = zcube_command("lab", "check", 1, tmp_path, "--json")
    assert '"submission": "=李雷"' in done.stdout
    assert "=李雷: 3 of 3" in done.stderr
    header, first, second = (line.split(",") for line in (tmp_path / "grades.csv").read_text().splitlines())
    assert header[:9] == [
        "submission",
        "lab",
        "passed",
        "score",
        "out_of",
        "GPU ports",
        "switch links",
        "savings",
        "hints",
    ]
    assert first[:9] == ["'=李雷", "wiring", "1", "3", "3", "1", "1", "1", ""]
    assert second[:5] == ["empty", "wiring", "0", "0", "3"]


@pytest.mark.parametrize("option", ["--out", "--gradebook", "--junit", "--gradescope"])
@pytest.mark.parametrize("content", ["my own marks\n", "submission,lab,passed,score,out_of,hints,essay\n"])
def test_no_other_file_is_overwritten(tmp_path, option, content):
    (tmp_path / "mine.csv").write_text(content)
    assert f"give another {option}" in refusal("check", 1, tmp_path, option, tmp_path / "mine.csv")
    assert (tmp_path / "mine.csv").read_text() == content


def test_grading_resumes_after_an_interruption(tmp_path, right):
    gate = tmp_path / "gate"
    waiting = f"import os, time\nwhile not os.path.exists({str(gate)!r}):\n    time.sleep(0.1)\n"
    (tmp_path / "all.zip").write_bytes(zipped({"a_1_5_wiring.py": right("a"), "b_2_6_wiring.py": waiting + right("b")}))
    command = ["lab", "check", "wiring", tmp_path / "all.zip", "--jobs", "1"]
    with subprocess.Popen([*ZCUBE, *command], stderr=subprocess.DEVNULL) as first:
        wait_until((tmp_path / ".all-grades.csv.unfinished").exists)
        first.send_signal(signal.SIGINT)
    assert first.returncode == 130
    gate.touch()
    second = zcube_in_process(*command)
    assert second.stderr.splitlines() == ["Resuming after 1 submission of 2.", "b: 100 of 100"]
    assert [row["score"] for row in read_csv(tmp_path / "all-grades.csv")] == ["100", "100"]
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("roster", "cause"),
    [
        ("name,grade\nAda,1\n", "must name the columns ID"),
        ("id\n2.02301E+11\n", "a spreadsheet has rounded"),
        ("id,name\n", "lists no students"),
        ("id,name\n1,Ada\n1,Bob\n", "line 3: the ID 1 is also on line 2"),
    ],
)
def test_a_bad_roster_is_refused(tmp_path, roster, cause):
    (tmp_path / "class.csv").write_text(roster)
    assert cause in refusal("codes", tmp_path / "class.csv", "--secret", secret_file(tmp_path))
