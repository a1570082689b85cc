"""Turns a student's text file into UTF-8."""

import ast
import re
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

from zcube.testbed.errors import InputError
from zcube.testbed.io.textfile import read_text

TEXT_SUFFIXES = (".py", ".yaml", ".yml", ".csv", ".txt", ".md", ".json")

# A program in a Windows code page need only keep its syntax, so one of these serves for every language: a code with one
# byte for a character, and two in which a character's second byte may be a backslash.
_CODE_PAGES = ("latin-1", "gb18030", "cp932")
_CODING_LINE = re.compile(r"\A((?:.*\n){0,2}?\s*#.*?coding[:=]\s*)[-\w.]+")


def is_utf8(content: bytes) -> bool:
    return b"\0" not in content and content.decode(errors="replace").encode() == content


def as_utf8(name: str, content: bytes) -> bytes:
    """`name` says what kind of file it is. A workbook becomes CSV."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, name)).write_bytes(content)
        try:
            text = read_text(file, len(content) + 10**7, "a text file")
        except InputError as error:
            raise InputError(str(error).removeprefix(f"{file}: ")) from error
    if name.endswith(".py"):
        text = _CODING_LINE.sub(r"\1utf-8", _program_in_code_page(content) or text if "\ufffd" in text else text)
    return text.encode()


def _program_in_code_page(content: bytes) -> str | None:
    for code_page in _CODE_PAGES:
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
            ast.parse(text := content.decode(code_page))
            return text
    return None
