"""How a run tells its caller what it is doing."""


class Progress:
    """Reports nothing. The command line uses a subclass that prints."""

    def note(self, message: str) -> None:
        """Show a message to the user."""

    def begin(self, title: str, count: int, what: str = "transfers") -> None:
        """Start a task of `count` steps, such as the transfers on one fabric. `what` names the steps."""

    def advance(self, finished: int) -> None:
        """Report how many of the task's steps have finished so far."""

    def end(self) -> None:
        """End the task that `begin` started."""
