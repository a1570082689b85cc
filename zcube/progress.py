"""How a run tells its caller what it is doing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Reports nothing. The command line uses a subclass that prints."""

    def note(self, message: str) -> None:
        """Show a message to the user."""

    @contextmanager
    def showing_status(self, text: str) -> Iterator[None]:
        """Inside this block, say what is being done whenever nothing else has been shown for a few seconds."""
        yield

    def status(self, describe: Callable[[], str]) -> None:
        """Change what `showing_status` says. `describe` may be called at any time, from another thread."""

    def begin(self, title: str, count: int, what: str = "transfer") -> None:
        """Start a task of `count` steps, such as the transfers on one fabric. `what` names one step."""

    def advance(self, finished: int) -> None:
        """Report how many of the task's steps have finished so far."""

    def end(self) -> None:
        """End the task that `begin` started."""
