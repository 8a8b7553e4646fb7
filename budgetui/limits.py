"""Limits on what users bring. Each is set by BUDGETUI_MAX_<NAME> in the environment."""

import os
from dataclasses import dataclass, field, fields
from typing import Any

MIB = 1024**2
GIB = 1024**3


class LimitExceeded(ValueError):
    """Input is past a limit. The message names the setting that raises it."""


def _limit(default: int, subject: str, unit: str) -> Any:
    return field(default=default, metadata={"subject": subject, "unit": unit})


def _setting(name: str) -> str:
    return f"BUDGETUI_MAX_{name.upper()}"


@dataclass
class Limits:
    upload_bytes: int = _limit(4 * GIB, "An upload", "bytes")
    unpacked_bytes: int = _limit(32 * GIB, "An unpacked log", "bytes")
    line_bytes: int = _limit(64 * MIB, "A line", "bytes")
    nesting: int = _limit(200, "JSON", "levels of nesting")
    sample_bytes: int = _limit(16 * MIB, "A sample or request", "bytes")
    sample_set_bytes: int = _limit(256 * MIB, "A sample set", "bytes")
    sample_set_requests: int = _limit(20_000, "A sample set", "requests")
    table_bytes: int = _limit(16 * MIB, "A bill or other table", "bytes")
    models: int = _limit(2000, "A team", "distinct model names")
    tag_keys: int = _limit(50, "A team", "distinct tag keys")
    tag_values: int = _limit(500, "A tag", "values with totals of their own")

    @classmethod
    def from_environment(cls) -> "Limits":
        given = {limit.name: os.environ.get(_setting(limit.name)) for limit in fields(cls)}
        return cls(**{name: int(value) for name, value in given.items() if value})

    def exceeded(self, name: str) -> LimitExceeded:
        about = next(limit.metadata for limit in fields(self) if limit.name == name)
        return LimitExceeded(
            f"{about['subject']} may have at most {getattr(self, name):,} {about['unit']}. "
            f"The setting {_setting(name)} raises this limit."
        )

    def check(self, name: str, amount: int) -> None:
        if amount > getattr(self, name):
            raise self.exceeded(name)


limits = Limits.from_environment()
