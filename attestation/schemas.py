"""What the API's routes about calls, bills and budgets have in common."""

from datetime import date
from typing import Annotated, Any

from ninja import Field, Schema
from pydantic import BeforeValidator

# `?from=&to=` asks for the defaults.
MayBeBlank = BeforeValidator(lambda value: None if value == "" else value)
Money = Annotated[str, Field(description="US dollars, as a decimal string", examples=["412.18"])]


class Refusal(Schema):
    detail: str


class Days(Schema):
    first: Annotated[date | None, MayBeBlank] = Field(None, alias="from")
    last: Annotated[date | None, MayBeBlank] = Field(None, alias="to")


def answers(successes: dict[int, Any], *refusals: int) -> dict[int, Any]:
    return successes | dict.fromkeys((401, 403, 422, *refusals), Refusal)
