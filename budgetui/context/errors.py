import re

import msgspec


class AllocationError(ValueError):
    """A request or profile that cannot be used. `field` says where, such as `items[2].slot`."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.field = field
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}" if self.field else self.problem


def from_validation(error: msgspec.ValidationError, within: str = "") -> AllocationError:
    problem, _, path = str(error).partition(" - at `$")
    named = re.search(r"(?:unknown|required) field `(.*)`", problem)
    field = within + path.rstrip("`") + (f".{named[1]}" if named else "")
    return AllocationError(field.lstrip("."), f"{problem}.")
