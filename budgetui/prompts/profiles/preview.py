"""One step of a sample under the editor's values. It is worked out on every move of a slider."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import groupby
from typing import Any, get_args

from django.core.paginator import Page, Paginator

from budgetui.catalog.tokenizers import tokenizer_for
from budgetui.context.allocation import Outcome
from budgetui.context.entries import Entry
from budgetui.context.explanation import OVER_BUDGET
from budgetui.context.profile import Profile
from budgetui.phrases import Phrase
from budgetui.prompts.profiles import cuts, diff, recall
from budgetui.prompts.profiles.hooks import curve_for
from budgetui.prompts.profiles.scene import EditorSceneForm
from budgetui.prompts.profiles.serving import broken_links
from budgetui.replay.bodies import finished, for_another_provider, format_differs
from budgetui.replay.sendable import NOT_ANTHROPICS, suit

ROWS_A_PAGE = 50
STRETCHES_A_PAGE = 40
# A history with more messages than this is shown in groups.
LONGEST_LISTED = 8


@dataclass(frozen=True)
class Mark:
    passage: str
    lost: bool


@dataclass(frozen=True)
class MessageGroup:
    """Neighbouring entries that were all sent whole, or all cut."""

    entries: list[Entry]

    @property
    def admitted(self) -> bool:
        return self.entries[0].decision.outcome == "admitted"

    @property
    def tokens_before(self) -> int:
        return sum(entry.decision.tokens_before for entry in self.entries)

    @property
    def tokens_after(self) -> int:
        return sum(entry.decision.tokens_after for entry in self.entries)

    @property
    def outcomes(self) -> Iterator[tuple[str, int, Phrase]]:
        """Each with how many messages had it, and its commonest reason."""
        for outcome, count in _outcomes(self.entries).items():
            reasons = [entry.reason for entry in self.entries if entry.decision.outcome == outcome]
            code = Counter(reason.code for reason in reasons).most_common(1)[0][0]
            yield outcome, count, next(reason for reason in reasons if reason.code == code)


@dataclass(frozen=True)
class FinishedRequest:
    text: str
    changes: list[Phrase]
    problems: list[Phrase]


class Preview:
    """Raises AllocationError where the sample cannot be fitted."""

    def __init__(self, form: EditorSceneForm, settings: Profile, *, spend: bool = False) -> None:
        self.settings, self.shown, self.scene = settings, form.cleaned_data, form.scene()
        self.team, self.sample = form.team, self.scene.sample
        self.step = min(self.shown["step"] or self.scene.steps, self.scene.steps)
        self.trial = self.scene.tryout(settings, self.shown["step"] and self.step, spend=spend)
        self.explanation = self.trial.explanation
        self.allocation = self.explanation.allocation
        self.curve = curve_for(self.team, self.trial.model)

    @cached_property
    def money_left(self) -> str:
        left = self.scene.conditions.money_left(self.settings)
        return diff.in_percent(1 if left is None else left)

    @property
    def scale(self) -> int:
        """The length of the bars. A budget far beyond the sample would squeeze them to nothing."""
        longest, budget = (
            max(self.explanation.offered_tokens, self.allocation.used_tokens),
            self.allocation.budget,
        )
        return budget if longest < budget < 2 * longest else longest

    @property
    def count_note(self) -> Phrase:
        return tokenizer_for(self.trial.model).note

    @property
    def warnings(self) -> list[Phrase]:
        return broken_links(self.team, self.settings) + self.trial.warnings

    @property
    def tightening(self) -> Phrase | None:
        changes = diff.between(self.settings, self.explanation.profile)
        return diff.listed(changes) if changes else None

    @cached_property
    def marks(self) -> list[Mark]:
        """The lost ones first. They are about the last step, whichever is shown."""
        if not self.sample.marks:
            return []
        last = self.scene.tryout(self.settings) if self.shown["step"] else self.trial
        lost = last.explanation.lost(self.sample.marks)
        return [Mark(p, True) for p in lost] + [Mark(p, False) for p in self.sample.marks if p not in lost]

    @property
    def lost_marks(self) -> int:
        return sum(mark.lost for mark in self.marks)

    @property
    def missed(self) -> list[str]:
        """What this step's reply went on to use, though it was not sent."""
        return self.explanation.lost(self.scene.player.conversation.copied(self.step))

    @property
    def added_messages(self) -> int:
        """A step that was asked for holds what the agent had read again by then."""
        return self.trial.messages - self.scene.player.conversation.calls[self.step - 1].messages

    @property
    def outcomes(self) -> dict[str, int]:
        return _outcomes(self.explanation.entries)

    @cached_property
    def monthly(self) -> dict[str, Decimal | None]:
        costs = {name: getattr(self.trial, name) for name in ("cost_before", "cost_after", "methods_cost")}
        return {name: None if cost is None else cost * self.shown["calls"] for name, cost in costs.items()}

    @cached_property
    def sides(self) -> list[recall.RecallFigures]:
        return recall.sides(self.trial, self.curve, (self.shown["recall_before"], self.shown["recall_after"]))

    @cached_property
    def page(self) -> Page[Any]:
        if self.shown["view"] == "text":
            shown = [part for entry in self._entries() for part in cuts.stretches(entry, self.sample.marks)]
            return Paginator(shown, STRETCHES_A_PAGE).get_page(self.shown["page"])
        rows = self._entries() if self.shown["ungrouped"] else list(_grouped(self._entries()))
        return Paginator(rows, ROWS_A_PAGE).get_page(self.shown["page"])

    @cached_property
    def finished_request(self) -> FinishedRequest | None:
        body = finished(self.scene.player.conversation.body, self.trial.model, self.allocation)
        sendable = for_another_provider(body) if self.other_provider else body
        if sendable is None:
            return None
        notes = suit(sendable)
        problems = [note for note in notes if note.sentence is NOT_ANTHROPICS]
        problems += [warning for warning in self.explanation.warnings if warning.sentence is OVER_BUDGET]
        changes = [note for note in notes if note not in problems]
        return FinishedRequest(json.dumps(sendable, ensure_ascii=False, indent=2), changes, problems)

    @property
    def other_provider(self) -> bool:
        return format_differs(self.scene.player.conversation.request.model, self.trial.model)

    def _entries(self) -> list[Entry]:
        order = {slot.name: n for n, slot in enumerate(self.explanation.slots)}
        return sorted(self.explanation.entries, key=lambda entry: order[entry.decision.slot])


def _outcomes(entries: Iterable[Entry]) -> dict[str, int]:
    counts = Counter(entry.decision.outcome for entry in entries)
    return {outcome: counts[outcome] for outcome in get_args(Outcome) if counts[outcome]}


def _grouped(entries: list[Entry]) -> Iterator[Entry | MessageGroup]:
    def kind(entry: Entry) -> bool | None:
        return entry.decision.outcome == "admitted" if entry.decision.slot == "history" else None

    is_long = sum(kind(entry) is not None for entry in entries) > LONGEST_LISTED
    for sent, run in groupby(entries, kind):
        neighbours = list(run)
        yield from (
            [MessageGroup(neighbours)] if is_long and sent is not None and neighbours[1:] else neighbours
        )
