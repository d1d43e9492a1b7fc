"""What can be wrong in a file of questions. `read_questions` adds the file's name."""

from typing import Any


class Fault(Exception):
    """A line's number, and what is wrong there."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


class OtherLayout(Fault):
    """A fault which, in the first `record`, suggests that the whole file is laid out otherwise."""

    def __init__(self, line: int, cause: str, record: dict[str, Any]) -> None:
        super().__init__(line, cause)
        self.record = record
