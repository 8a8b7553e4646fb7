"""What a higher app supplies: measured recall, samples, ranking and summaries by a model, and rollouts."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol

from budgetui.base.hooks import Hook, Panel
from budgetui.base.teams.models import Team
from budgetui.client.rollouts import Split
from budgetui.context.methods import Ranker, Summariser
from budgetui.context.profile import Profile
from budgetui.prompts.profiles.models import ProfileVersion, Sample, TeamProfile


@dataclass(frozen=True)
class RecallCurve:
    """`at` gives the recall at a number of tokens, or None outside what was measured."""

    label: str
    url: str
    smallest: int
    largest: int
    at: Callable[[int], float | None]
    advice: str = ""
    """The cap that it supports, as a sentence."""


class ModelMethods(Protocol):
    """The ranker and summariser of one allocation. The figures are read after it."""

    @property
    def ranker(self) -> Ranker | None: ...

    @property
    def summariser(self) -> Summariser | None: ...

    @property
    def cost(self) -> Decimal | None:
        """What the results that were used cost to make, cached or not. None if the model has no price."""

    @property
    def missing(self) -> int:
        """Calls that were needed, but not made because spending was not allowed."""

    @property
    def missing_cost(self) -> Decimal | None: ...


recall_curves: Hook[[Team, str], RecallCurve | None] = Hook()
connections: Hook[[Team], list[str]] = Hook()
# An unsaved sample for a key that the editor's URL names, such as one request of a set.
lent_samples: Hook[[Team, str], Sample | None] = Hook()
# Takes the names of the ranking and the summary connection, and whether it may spend.
model_methods: Hook[[Team, str | None, str | None, bool], ModelMethods] = Hook()

# Called under the profile's lock, before any version is published. It may raise `drafts.Refused`.
publishing: Hook[[TeamProfile], None] = Hook()
publish_panels: Hook[[TeamProfile], Panel] = Hook()
version_panels: Hook[[ProfileVersion], Panel] = Hook()
# A running rollout: how it splits conversations, and the settings of each arm.
running_split: Hook[[TeamProfile], tuple[Split, dict[str, Profile]] | None] = Hook()
# Notes that a conversation takes part in the running rollout, and gives its arm.
enrol: Hook[[TeamProfile, str], str | None] = Hook()


def curve_for(team: Team, model: str) -> RecallCurve | None:
    return recall_curves.first(team, model)


def connection_names(team: Team) -> list[str]:
    return connections.first(team) or []


def methods_for(team: Team, settings: Profile, *, spend: bool) -> ModelMethods | None:
    if settings.ranking_connection or settings.summary_connection:
        return model_methods.first(team, settings.ranking_connection, settings.summary_connection, spend)
    return None
