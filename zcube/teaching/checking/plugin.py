"""The pytest plug-in that gives a lab's checks their fixtures, and reports what each one earned."""

import traceback
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pytest

from zcube.teaching.checking.submission import Submission
from zcube.teaching.lab import Lab
from zcube.testbed.errors import InputError, MachineError, ZCubeError

Report = Callable[..., None]

_MOST_FOR_A_FAILURE = 0.9  # of a check's points


class LabPlugin:
    """It reports each event as soon as it happens, so that nothing is lost if a later check crashes."""

    def __init__(self, lab: Lab, seed: str | None, work: Path, missing: Mapping[str, str], report: Report) -> None:
        self._lab, self._seed, self._report = lab, seed, report
        self._submission = Submission(work, missing, lambda text: report(note=text))
        self._share = 0.0  # of the running case's points, if it fails

    @pytest.fixture(scope="session")
    def variant(self) -> Any:
        try:
            return self._lab.variant(self._seed)
        except InputError as error:
            self._report(broken_lab=str(error))
            raise

    @pytest.fixture(scope="session")
    def submission(self) -> Submission:
        return self._submission

    @pytest.fixture(scope="session")
    def starter(self, variant: Any, tmp_path_factory: pytest.TempPathFactory) -> Path:
        """A fresh copy of this student's starter files, which the student cannot have changed."""
        self._lab.write_starter(variant, None, folder := tmp_path_factory.mktemp("starter"))
        return folder

    @pytest.fixture
    def credit(self) -> Callable[[float], None]:
        """Call it with the share of its points that the check keeps if it then fails."""

        def keep(share: float) -> None:
            self._share = max(0.0, min(float(share), _MOST_FOR_A_FAILURE))

        return keep

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "check(name, points): what a check is called, and what it is worth")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            lines = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
            cause = " ".join(lines) or report.longreprtext
            self._report(broken_lab=f"{self._lab.folder / 'checks.py'} cannot be loaded: {cause:.400}")

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        try:
            checks = [_check_of(item) for item in session.items]
            if twice := [name for name, points in checks if dict(checks)[name] != points]:
                raise InputError(f"two checks are called '{twice[0]}'; give each its own name")
        except InputError as error:
            self._report(broken_lab=f"{self._lab.folder / 'checks.py'}: {error}")
            return
        self._report(checks=[[name, points, cases] for (name, points), cases in Counter(checks).items()])

    def pytest_runtest_logstart(self) -> None:
        self._share = 0.0

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        error = call.excinfo and call.excinfo.value
        if call.when == "teardown" or (call.when == "setup" and error is None):
            return
        name = _check_of(item)[0]
        if isinstance(error, pytest.FixtureLookupError):
            self._report(broken_lab=f"the check '{name}' asks for the fixture {error.argname}, which does not exist")
        elif isinstance(error, pytest.skip.Exception | MachineError):
            self._report(cannot_check=f"the check '{name}' cannot run on this machine: {error}")
        elif error is None:
            self._report(case=name, share=1, hint=None)
        else:
            self._report(case=name, share=self._share, hint=_hint(error))


def _check_of(item: pytest.Item) -> tuple[str, float]:
    """The name and the points of the check that a test is, or is a case of."""
    usual_name = getattr(item, "originalname", item.name).removeprefix("test_").replace("_", " ")
    mark = item.get_closest_marker("check")
    given = dict(zip(("name", "points"), mark.args, strict=False), **mark.kwargs) if mark else {}
    name, points = given.pop("name", usual_name), given.pop("points", 1)
    if given or not isinstance(name, str) or not isinstance(points, int | float) or not 0.01 <= points < 1e6:
        raise InputError(f"write the mark of {item.name} like @pytest.mark.check('its name', points=5)")
    return name, points


def _hint(error: BaseException) -> str:
    if isinstance(error, AssertionError) and not str(error):
        return f"Your work does not pass this test: {traceback.extract_tb(error.__traceback__)[-1].line}"
    if isinstance(error, AssertionError | ZCubeError | pytest.fail.Exception):
        return str(error)
    return (
        f"The check stopped with {error!r:.200}. Compare the form of your answer with the handout's example. "
        "If it is the same, the fault may be in the lab: tell your teacher."
    )
