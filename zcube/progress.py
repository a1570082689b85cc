"""How a run tells its caller what it is doing."""


class Progress:
    """Says nothing. The command line overrides these."""

    def note(self, message: str) -> None:
        """Something the user should know."""

    def begin(self, title: str, count: int, what: str = "transfers") -> None:
        """A fabric is being built for this many transfers, or some other work with so many steps begins."""

    def advance(self, finished: int) -> None:
        """This many of them have finished."""

    def end(self) -> None:
        """That is done with."""
