"""A student's ID and code, from which their own variant of every lab is derived.

The code comes from the ID and the teacher's secret. A student who has it can start and check their own labs, but can
learn neither the secret nor another student's code.
"""

import base64
import hmac
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from zcube.testbed.errors import InputError
from zcube.testbed.io.textfile import read_text

MIN_SECRET_CHARACTERS = 16
MAX_ID_CHARACTERS = 100

_BODY_LETTERS, _CHECK_LETTERS = 9, 3


@dataclass(frozen=True)
class Student:
    id: str
    code: str

    @property
    def has_practice_code(self) -> bool:
        """Whether the code comes from the ID alone, with no secret."""
        return self.code == student_from_secret(self.id, "").code


def student_from_secret(student_id: str, secret: str) -> Student:
    student_id = checked_id(student_id)
    return Student(student_id, _with_check_letters(student_id, _letters(secret, id_key(student_id), _BODY_LETTERS)))


def student_with_code(student_id: str, code: str) -> Student:
    """Refuses a code that was mistyped, or that was made for another ID."""
    student_id = checked_id(student_id)
    letters = re.sub(r"[\s-]", "", code.upper()).translate(str.maketrans("018", "OIB"))  # a code has no 0, 1 or 8
    whole = _with_check_letters(student_id, letters[:_BODY_LETTERS])
    if letters != whole.replace("-", ""):
        raise InputError(f"{code!r:.40} is not the code of {student_id}; check the ID and the code for a typing error")
    return Student(student_id, whole)


def read_secret(file: Path) -> str:
    """An editor may change the spacing or the form of accents, so neither counts."""
    secret = " ".join(unicodedata.normalize("NFKC", read_text(file, 10_000, "a secret")).split())
    if len(secret) < MIN_SECRET_CHARACTERS:
        raise InputError(
            f"{file}: a secret needs at least {MIN_SECRET_CHARACTERS} characters, so that no student can guess it"
        )
    return secret


def checked_id(text: str) -> str:
    student_id = " ".join(unicodedata.normalize("NFC", text).split())
    if "\ufffd" in student_id:
        raise InputError(f"the ID {student_id:.40} has a character that could not be read; save the file as UTF-8")
    has_controls = any(unicodedata.category(character) in ("Cc", "Cs") for character in student_id)
    if not 0 < len(student_id) <= MAX_ID_CHARACTERS or has_controls:
        raise InputError(f"{text!r:.40} cannot be a student's ID; give 1 to {MAX_ID_CHARACTERS} characters of text")
    return student_id


def id_key(student_id: str) -> str:
    """What is the same in every spelling of one ID. Case, spacing and the width of characters do not count."""
    return " ".join(unicodedata.normalize("NFKC", student_id).casefold().split())


def _with_check_letters(student_id: str, body: str) -> str:
    letters = body + _letters(body, id_key(student_id), _CHECK_LETTERS)
    return "-".join(letters[start : start + 4] for start in range(0, len(letters), 4))


def _letters(key: str, message: str, count: int) -> str:
    digest = hmac.digest(key.encode(errors="replace"), message.encode(), "sha256")
    return base64.b32encode(digest).decode()[:count]
