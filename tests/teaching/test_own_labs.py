import pytest

from tests.helpers import zcube_in_process
from tests.teaching.course import checked, edit, hints, refusal, solved, started
from zcube.teaching.checking.submission import Submission

CHECKS = """
import pytest

@pytest.mark.check("squares", points=6)
@pytest.mark.parametrize("x", [0, 1, 2])
def test_squares(submission, x):
    assert submission.function("square.py", "square")(x) == x * x, f"wrong at {x}"

def test_with_no_mark(credit, starter):
    credit(0.5)
    assert (starter / "square.py").exists()
"""


@pytest.fixture
def lab(tmp_path):
    (folder := tmp_path / "lab").mkdir()
    (folder / "lab.yaml").write_text("name: squares\ntitle: Squares\nhand_in: [square.py]\n")
    (folder / "README.md").write_text("Hello, {{ student }}.")
    (folder / "checks.py").write_text(CHECKS)
    (tmp_path / "square.py").write_text("def square(x):\n    return x\n")
    return folder


@pytest.mark.integration
def test_a_new_lab_works_with_real_packets(tmp_path):
    lab = str(tmp_path / "my lab")
    assert zcube_in_process("lab", "new", lab).returncode == 0
    assert checked(lab, started(lab, "ada", tmp_path / "work"))["score"] == 0
    result = checked(lab, solved(lab, "ada", tmp_path / "keys"))
    assert result["lab"] == "my-lab"
    assert result["score"] == 100


def test_a_copy_of_a_built_in_lab_is_a_lab_of_ones_own(tmp_path):
    zcube_in_process("lab", "new", lab := str(tmp_path / "cabling"), "--like", "wiring")
    edit(tmp_path / "cabling/checks.py", "points=50", "points=5")
    assert checked(lab, solved(lab, "ada", tmp_path / "keys"))["score"] == 55


def test_points_are_shared_among_cases_and_a_bare_assert_shows_its_line(lab):
    result = checked(lab, lab.parent / "square.py")
    assert [(check["name"], check["score"], check["out_of"]) for check in result["checks"]] == [
        ("squares", 4, 6),
        ("with no mark", 0.5, 1),
    ]
    assert hints(result) == ["wrong at 2", 'Your work does not pass this test: assert (starter / "square.py").exists()']
    assert sorted(file.name for file in lab.iterdir()) == ["README.md", "checks.py", "lab.yaml"]


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("checks.py", "def test_a(:\n", "cannot be loaded"),
        ("checks.py", "x = 1\n", "has no checks"),
        ("checks.py", "def test_a(submision): pass\n", "the fixture submision"),
        ("checks.py", "import pytest\n@pytest.mark.check(3)\ndef test_a(): pass\n", "write the mark of test_a"),
        (
            "checks.py",
            CHECKS.replace("def test_with", "@pytest.mark.check('squares')\ndef test_with"),
            "two checks are",
        ),
        ("checks.py", "import pytest\n@pytest.mark.chekc\ndef test_a(): pass\n", "chekc"),
        ("conftest.py", "1 / 0", "cannot load the checks"),
        ("variant.py", "def variant(random):\n    return 1 / 0\n", "ZeroDivisionError at line 2"),
        ("lab.yaml", "name: a\ntitle: A\nhand_in: [../a.py]\n", "hand_in"),
    ],
)
def test_a_fault_in_the_lab_is_the_teachers_error_and_not_a_students_zero(lab, file, text, cause):
    (lab / file).write_text(text)
    assert cause in refusal("check", lab, lab.parent / "square.py")


@pytest.mark.parametrize(("text", "value"), [("12 m/s2", 12), ("1e3us", 1000), ("2,5 GB", 2.5), ("-4%", -4)])
def test_a_number_may_have_a_unit(tmp_path, text, value):
    (tmp_path / "answers.yaml").write_text(f"Time: {text}")
    assert Submission(tmp_path, {}, print).number("Time") == value


def test_a_fault_in_a_handout_is_named(lab):
    (lab / "README.md").write_text("{{ variant.size }}")
    assert "README.md cannot be filled in" in refusal("start", lab, lab.parent / "work")
    assert not (lab.parent / "work").exists()


def test_a_skipped_check_gives_no_grade(lab):
    (lab / "checks.py").write_text("import pytest\ndef test_a():\n    pytest.skip('no GPU')\n")
    done = zcube_in_process("lab", "check", lab, lab.parent / "square.py")
    assert done.returncode == 3
    assert "cannot run on this machine: no GPU" in done.stderr
