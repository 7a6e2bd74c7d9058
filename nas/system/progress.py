"""How the library tells its caller what is going on. It never prints."""


class Progress:
    """Ignores everything. Subclass it to follow a search or a training."""

    def say(self, message: str) -> None:
        """Something worth keeping in a log."""

    def advance(self, task: str, done: float, total: float) -> None:
        """`task` is under way; it has ended once `done` reaches `total`."""

    def front(self, rows: list[dict[str, str]]) -> None:
        """The front so far, as a table."""


SILENT = Progress()
