"""Which files of a submission are graded, and which archives are refused."""

import io
import tarfile
import zipfile
from pathlib import PurePosixPath

import pytest

from tests.teaching.course import checked, hints, refusal, solved, started, zipped
from zcube.teaching.catalogue import built_in
from zcube.teaching.grading.archives import Entry, entries_in
from zcube.teaching.grading.uploads import find_uploads
from zcube.teaching.grading.work import find_work


def work_of(name, files):
    contents = {path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()}
    entries = [Entry(PurePosixPath(path), len(b), 0, lambda b=b: io.BytesIO(b)) for path, b in contents.items()]
    return find_work(built_in(name), entries)


def tarred(name, size_bytes=5, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo(name)
    member.size, member.type, member.linkname = size_bytes, kind, "elsewhere.py"
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(b"right"))
    return buffer.getvalue()


def claiming_to_hold(size_bytes, name="wiring.py"):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, "x")
        archive.infolist()[0].file_size = size_bytes
    return buffer.getvalue()


@pytest.mark.parametrize(
    "name",
    [
        "Wiring.PY",
        "wiring-1.py",
        "wiring (2).py",
        "wiring.py.txt",
        "wiring.py.py",
        "wiring",
        "李雷_wiring_v2.py",
        "lab1.py",
    ],
)
def test_a_file_with_another_name_is_graded_with_a_note(name):
    work = work_of("wiring", {name: "right", "report.pdf": "x"})
    assert work.files == {"wiring.py": b"right"}
    assert work.notes == [f"{name} was graded as wiring.py; please use that name."]


def test_names_that_contain_each_other_are_told_apart():
    work = work_of("collisions", {"my unavoidable.csv": "u", "my avoidable.csv": "a", "scenario.yaml": "s"})
    assert work.files["avoidable.csv"] == b"a"
    assert work.files["unavoidable.csv"] == b"u"
    assert "No file could be used as cure.py. What you handed in has my unavoidable.csv" in work.missing["cure.py"]


@pytest.mark.parametrize("other", ["old/wiring.py", "wiring_old.py", "wiring (1).py", "run1/inputs/wiring.py"])
def test_the_exact_name_at_the_top_counts(other):
    work = work_of("wiring", {other: "old", "wiring.py": "right", "run1/summary.json": "{}", "run1/report.html": ""})
    assert work.files["wiring.py"] == b"right"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"part2.csv": "u", "part1.csv": "a"}, {"avoidable.csv": b"a", "unavoidable.csv": b"u"}),
        ({"Un-avoidable.csv": "u", "ada_cure.txt": "c"}, {"unavoidable.csv": b"u", "cure.py": b"c"}),
    ],
)
def test_loosely_named_files_go_to_the_right_checks(files, expected):
    assert work_of("collisions", files).files == expected


def test_among_uploads_the_edited_file_counts_and_a_students_test_does_not(tmp_path):
    starter = (started("wiring", "ada", tmp_path / "work") / "wiring.py").read_text()
    files = {"a_1_5_wiring.py": starter, "a_1_4_wiring_fixed.py": starter + "#", "a_LATE_1_9_test_wiring.py": "test"}
    (tmp_path / "all.zip").write_bytes(zipped(files))
    (upload,) = find_uploads(built_in("wiring"), tmp_path / "all.zip", False).uploads
    assert find_work(built_in("wiring"), upload.entries).files["wiring.py"].decode() == starter + "#"


def test_loose_files_of_different_students_are_a_class(tmp_path):
    for student in ("ada", "bob"):
        (solved("wiring", student, tmp_path / f".{student}") / "wiring.py").rename(tmp_path / f"{student}.py")
    assert [upload.name for upload in find_uploads(built_in("wiring"), tmp_path, False).uploads] == ["ada.py", "bob.py"]


@pytest.mark.parametrize(("encoding", "line"), [("cp932", "'機能'"), ("cp950", "'成功'"), ("cp1252", "größe = 2")])
def test_a_program_in_a_code_page_keeps_its_syntax(encoding, line):
    work = work_of("wiring", {"wiring.py": f"{line}\nx = 1\n".encode(encoding)})
    exec(work.files["wiring.py"], names := {})
    assert names["x"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "loop",
    ["import time\nwhile True: time.sleep(1)", "while True:\n  try: int(input()); break\n  except: print('again')"],
)
def test_a_stray_loop_costs_nothing(tmp_path, loop):
    file = solved("wiring", "ada", tmp_path) / "wiring.py"
    file.write_text(file.read_text() + loop)
    assert checked("wiring", file)["score"] == 100


def test_a_starter_that_was_never_edited_does_not_hide_the_work(tmp_path):
    (started("wiring", "ada", tmp_path) / "mine.py").write_text("right")
    work = find_work(built_in("wiring"), list(entries_in(tmp_path)))
    assert work.files["wiring.py"] == b"right"
    assert work.claimed.id == "ada"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32", "gbk", "shift_jis"])
def test_python_in_any_encoding_becomes_python_in_utf8(encoding):
    work = work_of("wiring", {"wiring.py": f"# coding: {encoding}\r\nx = 1  # 日本\r\n".encode(encoding)})
    exec(compile(work.files["wiring.py"], "wiring.py", "exec"), names := {})
    assert names["x"] == 1
    assert "not saved as UTF-8" in work.notes[0]


@pytest.mark.parametrize(
    "files",
    [
        {"a.zip": zipped({"lab1/b.zip": zipped({"lab1\\wiring.py": "right"})})},
        {"a.zip": zipped({"__MACOSX/._wiring.py": "x", ".venv/wiring.py": "x", "a/b/c/wiring.py": "right"})},
        {"a.tar.gz": tarred("./lab1/wiring.py")},
        {"broken.zip": b"PK", "wiring.py": "right"},
    ],
)
def test_work_is_found_inside_archives(files):
    assert work_of("wiring", files).files == {"wiring.py": b"right"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.zip", zipped({"../wiring.py": "x"}), "outside its folder"),
        ("a.zip", zipped({"/tmp/wiring.py": "x"}), "outside its folder"),
        ("a.zip", zipped({"C:\\wiring.py": "x"}), "outside its folder"),
        ("a.tgz", tarred("../wiring.py"), "outside its folder"),
        ("a.tgz", tarred("wiring.py", 0, tarfile.SYMTYPE), "No file could be used"),
        ("a.zip", claiming_to_hold(3 * 10**8), "more than the limit of 200 MB"),
        ("a.zip", claiming_to_hold(2 * 10**7), "larger than the limit of 10 MB"),
        (
            "a.zip",
            zipped({"b.zip": zipped({"c.zip": zipped({"d.zip": zipped({"wiring.py": "x"})})})}),
            "inside 3 other",
        ),
        ("a.zip", zipped({"wiring.py": "x" * 99})[:40], "cannot be read"),
        ("a.rar", b"Rar!", "only zip and tar"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused_with_its_cause(name, content, cause):
    work = work_of("wiring", {name: content})
    assert not work.files
    assert cause in work.missing["wiring.py"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"../escaped.py": "x", "ada_1_2_wiring.py": "x"}), "would unpack '../escaped.py' outside its folder"),
        (claiming_to_hold(3 * 10**9, "ada_1_2_wiring.py"), "more than the limit of 2 GB"),
        (b"<html>Please log in</html>", "cannot be read"),
    ],
    ids=["escape", "size", "not a zip"],
)
def test_a_bad_zip_of_a_class_is_refused_and_nothing_is_written(tmp_path, content, cause):
    (tmp_path / "class.zip").write_bytes(content)
    assert cause in refusal("check", "wiring", tmp_path / "class.zip")
    assert [file.name for file in tmp_path.iterdir()] == ["class.zip"]


def test_a_name_in_utf8_is_read_even_if_the_zip_does_not_say_so(tmp_path):
    (tmp_path / "class.zip").write_bytes(zipped({"abcdef_1_2_wiring.py": ""}).replace(b"abcdef", "李雷".encode()))
    assert [upload.name for upload in find_uploads(built_in("wiring"), tmp_path / "class.zip", False).uploads] == [
        "李雷"
    ]


@pytest.mark.parametrize(
    ("names", "students"),
    [
        (["wiring.py", "old/wiring.py", "img_2026_01_a.png"], None),
        (
            ["wiring.py", *(f"run{n}/{name}" for n in "12" for name in ("summary.json", "report.html", "wiring.py"))],
            None,
        ),
        (["wiring.py", "cables_16_4_old.csv", "cables_32_4_old.csv"], None),
        (["ada/wiring.py", "bob/wiring.py", "bob/summary.json", "marks_2027_01_15.csv"], ["ada", "bob"]),
        (["lab_1_2027_ada/wiring.py", "lab_1_2027_bob/wiring.py"], ["lab_1_2027_ada", "lab_1_2027_bob"]),
        (["ada/my_wiring.py", "bob/lab1.py"], ["ada", "bob"]),
        (["शर्मा_1_5_wiring.py", "ใจดี_2_6_wiring.py"], ["शर्मा", "ใจดี"]),
        (["anon_ab3De_5_wiring.py", "LATE_anon_12345_6_wiring.py"], ["anon_12345", "anon_ab3De"]),
        (["lab.json", "a/wiring.py", "b/wiring.py"], None),
        (["ada/wiring.py", "notes.txt"], ["ada"]),
        (["ada/x/wiring.py", "bob/Wiring.py", "cy/essay.pdf", "wiring.py"], ["ada", "bob", "cy", "wiring.py"]),
        (["Ada L_7_assignsubmission_file/wiring.py", "Bob_8_assignsubmission_file_wiring.py"], ["Ada L", "Bob"]),
        (["lada_1_5_wiring.py", "lada_LATE_1_9_wiring-1.py", "bbob_2_text.html", "notes.txt"], ["bbob", "lada"]),
    ],
)
def test_one_students_folder_is_told_from_a_class(tmp_path, names, students):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = find_uploads(built_in("wiring"), tmp_path, False)
    assert ([upload.name for upload in found.uploads] if found.is_class else None) == students


def test_stray_statements_cost_nothing_and_are_named(tmp_path):
    file = solved("wiring", "ada", tmp_path) / "wiring.py"
    stray = "import no_such_module\nprint('日本' * 9999)\nn = int(input())\n"
    file.write_text(f"{stray}{file.read_text()}print(switches_of(99, 1, 1))\nraise SystemExit\n")
    result = checked("wiring", file)
    assert result["score"] == 100
    assert "ModuleNotFoundError at line 1" in result["notes"][0]
    assert "EOFError at line 3" in result["notes"][1]


def test_a_function_that_never_ends_costs_only_its_own_check(tmp_path):
    file = solved("wiring", "ada", tmp_path) / "wiring.py"
    file.write_text(file.read_text() + "def switches_of(g, n, k):\n    while True:\n        print(g)\n")
    result = checked("wiring", file)
    assert result["score"] == 50
    assert "loop for ever" in hints(result)[0]


def test_answers_typed_with_an_input_method_are_read(tmp_path):
    file = solved("repair", "ada", tmp_path) / "answers.yaml"
    text = file.read_text().replace("detour: ", "Detour\uff1a").replace(", ", "\uff0c").replace("  - ", "\t- ")
    file.with_name("answers.yml").write_bytes(text.encode("utf-16"))
    file.unlink()
    assert checked("repair", file.parent)["score"] == 100
