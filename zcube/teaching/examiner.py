"""Runs one submission's checks, in a process that the grader can end: `python -m zcube.teaching.examiner LAB FILE`.

Each result is appended to FILE at once, so that it is not lost if a later check crashes.
"""

import json
import sys
from contextlib import suppress

from zcube.teaching.catalogue import LABS
from zcube.teaching.checks import Wrong
from zcube.testbed.errors import ZCubeError

_MAX_MEMORY_BYTES = 3 * 10**9
_MAX_FILE_BYTES = 10**8


def main(name: str, results: str) -> None:
    with suppress(ImportError, ValueError, OSError):  # not every system has these limits
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (_MAX_FILE_BYTES, _MAX_FILE_BYTES))
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    sys.path.append(".")
    for check in LABS[name].checks.values():
        try:
            check()
            hint = None
        except (Wrong, ZCubeError) as error:
            hint = str(error)
        except Exception as error:
            hint = f"the check could not understand your answer: {error!r}"
        with open(results, "a") as file:
            print(json.dumps(hint and "".join(filter(str.isprintable, " ".join(hint.split())))[:400]), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
