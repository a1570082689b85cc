import csv
import json

import pytest

from tests.helpers import zcube_in_process
from tests.teaching.course import SECRET, refusal, secret_file
from zcube.teaching.record import stamped, stamped_student
from zcube.teaching.students import student_from_secret, student_with_code
from zcube.testbed.errors import InputError


def test_a_code_depends_on_the_id_and_on_the_secret():
    assert len({student_from_secret(*given).code for given in [("a", SECRET), ("b", SECRET), ("a", SECRET + ".")]}) == 3


@pytest.mark.parametrize("spelling", ["ZOË 12", " zoe\u0308  12 ", "\uff3aoë \uff11\uff12"])
def test_every_spelling_of_an_id_has_the_same_code(spelling):
    assert student_from_secret(spelling, SECRET).code == student_from_secret("Zoë 12", SECRET).code


def test_a_code_may_be_typed_loosely_but_not_wrongly():
    ada = student_from_secret("ada", SECRET)
    assert student_with_code("ada", ada.code.lower().replace("-", " ")) == ada
    for student, code in [("bob", ada.code), ("ada", ada.code[:-1]), ("ada", ada.code[::-1]), ("ada", "é")]:
        with pytest.raises(InputError, match="is not the code of"):
            student_with_code(student, code)


@pytest.mark.parametrize("student", ["李雷", "a (code B)", "o'neil@example.edu"])
def test_a_stamp_names_its_student(student):
    student = student_from_secret(student, SECRET)
    assert stamped_student("# my notes\n" + stamped("x = 1", student)) == student


def test_a_students_code_starts_the_same_lab_as_the_secret(tmp_path):
    (tmp_path / "class.csv").write_text("Name;Student ID\n李雷;007\n=1+1;s2\n")
    secret = secret_file(tmp_path)
    printed = zcube_in_process("lab", "codes", tmp_path / "class.csv", "--secret", secret).stdout
    first, second = csv.DictReader(printed.splitlines())
    assert first["student"] == "007"
    assert first["name"] == "李雷"
    assert second["name"] == "'=1+1"
    for folder, options in {"a": ("--code", first["code"]), "b": ("--secret", secret), "c": ()}.items():
        assert zcube_in_process("lab", "start", 1, tmp_path / folder, "--student", "007", *options).returncode == 0
    handouts = [(tmp_path / folder / "README.md").read_text() for folder in "abc"]
    assert handouts[0] == handouts[1] != handouts[2]
    assert not any(SECRET in file.read_text() for file in (tmp_path / "b").iterdir())


def test_the_teacher_gets_a_key_for_each_student(tmp_path):
    (tmp_path / "class.csv").write_text("id\n../up\nup\n李雷\n")
    options = ("--roster", tmp_path / "class.csv", "--secret", secret_file(tmp_path), "--json")
    keys = json.loads(zcube_in_process("lab", "key", "wiring", tmp_path / "keys", *options).stdout)["keys"]
    assert keys == {"../up": "up", "up": "up-2", "李雷": "李雷"}
    assert len({(tmp_path / "keys" / name / "wiring.py").read_text() for name in keys.values()}) == 3


def test_bad_options_are_refused_with_their_cause(tmp_path):
    (short := tmp_path / "short.txt").write_text("1234")
    assert "at least 16" in refusal("start", 1, tmp_path / "a", "--student", "ada", "--secret", short)
    assert "needs --student" in refusal("start", 1, tmp_path / "a", "--code", "AAAA")
    assert "cannot be a student's ID" in refusal("start", 1, tmp_path / "a", "--student", " ")
    assert "--secret" in refusal("key", 1, tmp_path / "a", "--student", "ada")
    assert "did you mean 'wiring'" in refusal("start", "wirng", tmp_path / "a")
    assert "is not empty" in refusal("start", 1, tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["short.txt"]
