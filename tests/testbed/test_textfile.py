import gzip

import pytest

from zcube.testbed.errors import InputError
from zcube.testbed.io.textfile import open_lines, read_text

TEXTS = [
    "",
    "a",
    "{}",
    "a: 1\n",
    "name: café\n",
    "x: ~{ab~}\n",
    "a,b\n" + "测试,2\n" * 20,
    "#" + "─" * 70 + "\na: 1\n",
    "a,b\n" + "1,2\n" * 5000 + "é,ü\n",
]


def read(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    return read_text(tmp_path / "file", 10**6, "text")


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["no mark", "mark"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_short_and_long_texts_read_the_same_in_every_unicode_encoding(tmp_path, encoding, mark, pack):
    for text in TEXTS:
        for line_end in ("\n", "\r\n", "\r"):
            assert read(tmp_path, pack((mark + text.replace("\n", line_end)).encode(encoding))) == text


@pytest.mark.parametrize(("title", "encoding"), [("Café", "cp1252"), ("Журнал", "cp1251"), ("测试", "gbk")])
def test_a_title_in_a_windows_code_page_does_not_spoil_the_rows(tmp_path, title, encoding):
    assert read(tmp_path, f"{title}\na,b\n1,2\n".encode(encoding)).splitlines()[1:] == ["a,b", "1,2"]


def test_one_wrong_byte_does_not_spoil_the_rest_of_a_utf_8_file(tmp_path):
    assert read(tmp_path, "name: café\n".encode("utf-8-sig") + b"# \xe9\n") == "name: café\n# \ufffd\n"


def test_the_first_line_is_given_before_the_end_of_the_file_is_read(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(b"a,b\n" * 10**6)[:-20])
    with open_lines(tmp_path / "cut.gz") as lines:
        assert next(lines) == "a,b\n"
    with pytest.raises(InputError, match="cannot be read"):
        read_text(tmp_path / "cut.gz", 10**7, "text")


@pytest.mark.parametrize(
    ("content", "message"), [(b"PK\x03\x04\x14\0", "save it as CSV"), (b"\x7fELF\x02\x01\0\0", "line 1 is binary")]
)
def test_a_file_that_is_not_text_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)
