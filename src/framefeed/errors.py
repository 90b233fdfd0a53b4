"""The error that unreadable media raises."""


class MediaError(Exception):
    """A file cannot be read. `name` says which, `cause` why, and `frame` where, if known."""

    def __init__(self, name: str, cause: str, frame: int | None = None) -> None:
        super().__init__(name, cause, frame)
        self.name = name
        self.cause = cause
        self.frame = frame

    def __str__(self) -> str:
        place = self.name if self.frame is None else f"{self.name}, frame {self.frame}"
        return f"{place}: {self.cause}"
