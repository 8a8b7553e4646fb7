"""A point of a finished search: its figures, its differences in words, and the draft that it makes."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from django.utils.text import capfirst
from django.utils.translation import gettext, gettext_lazy, ngettext

from budgetui.base.pages.charts import Cell, Chart
from budgetui.context.profile import FIELDS, Profile
from budgetui.figures import money, number, percent
from budgetui.prompts.profiles import diff
from budgetui.prompts.tuning.models import Tuning
from budgetui.prompts.tuning.search.intervals import trials_needed
from budgetui.prompts.tuning.search.rounds import Search, Tried
from budgetui.prompts.tuning.search.scores import Score
from budgetui.prompts.tuning.search.space import FIXED_SLOTS
from budgetui.prompts.tuning.search.verdict import too_few, verdict
from budgetui.prompts.tuning.wording import change, cost_basis, of_the_whole_bill, share_changed

# They do not bear on what the search measured, so a draft keeps its own.
NOT_MEASURED = ("name", "version", "sensitivity", "follows_budget", "budget_floor")
MEANINGS = {
    "fill_cap": gettext_lazy(
        "How much of the window a request may fill. Past it, the least relevant text goes first."
    ),
    "max_tokens": gettext_lazy(
        "A limit in tokens, for requests far below the window. Larger requests than the set’s "
        "will be cut to it too."
    ),
    "top_k": gettext_lazy(
        "How many of the best retrieved items may enter. If they do not fit, their best sentences do."
    ),
    "min_score": gettext_lazy(
        "Items that score below this stay out, so a request with one clear match sends less."
    ),
    "history_tokens": gettext_lazy("Past this size, history is cut as soon as a cut pays."),
    "keep_working_set": gettext_lazy("A cut keeps an agent’s plan and the files that it works on."),
    "skip_repeats": gettext_lazy("Lines of a tool’s result that the request already holds become a pointer."),
    "history_turns": gettext_lazy("How many recent turns a cut keeps word for word."),
    "compress_at": gettext_lazy("History is cut once the request passes this share of the budget."),
    "history_search": gettext_lazy(
        "The share of history’s room that goes to dropped turns that match the input."
    ),
    "layout": gettext_lazy("With history before the documents, history can be read from the prompt cache."),
}
SHARE_MEANING = gettext_lazy("Its part of the budget when the slots compete for room.")
FROM_DRAFT = gettext_lazy("This was in the draft that the search began from.")
# A slot that shrinks less than this is not worth a warning.
NOTICEABLE = 0.9


@dataclass(frozen=True)
class SlotChange:
    name: str
    marked: int
    before: float
    after: float

    @property
    def cut_blind(self) -> bool:
        return not self.marked and self.name not in FIXED_SLOTS and self.after < NOTICEABLE * self.before


class Pick:
    """It is set beside `start`, which `baseline` names: what callers have, if the search measured that.

    Otherwise it is `outdated`, and set beside what they had when the search began.
    """

    def __init__(self, tuning: Tuning, point: Tried, target: float | None = None) -> None:
        self.search = search = tuning.search
        self.point, self.target, self.began = point, target, tuning.baseline
        self.published = tuning.profile.published
        since = tuning.version is not None and tuning.version != self.published
        theirs = measured(self.published.settings)
        same = next((its for its in offered(search) if since and measured(its.profile) == theirs), None)
        self.start, self.outdated = same or search.points[0], since and same is None
        self.baseline = (
            gettext("version %(number)s") % {"number": self.published.number} if same else self.began
        )
        self.verdict, self.too_few = verdict(search, point, self.start), too_few(search)
        self.before, self.after = _shown(self.start), _shown(point)
        self.basis = cost_basis(self.after.replayed, self.after.requests)

    @property
    def sentence(self) -> str:
        """Kept with the draft, so it must stand alone."""
        whole = of_the_whole_bill(self.before.cost, self.after.cost, self.after.cost_output)
        said = [self._cost_in_words(), whole, *self._held_in_words(), self._how_sure(), *self._caveats()]
        return " ".join(filter(None, said))

    def _cost_in_words(self) -> str:
        if (ratio := change(self.before.cost, self.after.cost)) is None:
            said = gettext(
                "These values send %(after)s tokens a sample, and %(baseline)s sends %(before)s. "
                "With no price, the saving is unknown."
            )
        elif ratio < 0:
            said = gettext("These values cost %(share)s less than %(baseline)s (%(basis)s).")
        elif ratio > 0:
            said = gettext("These values cost %(share)s more than %(baseline)s (%(basis)s).")
        else:
            said = gettext("These values cost the same as %(baseline)s (%(basis)s).")
        values = self._beside(number(self.before.tokens_a_sample), number(self.after.tokens_a_sample))
        return said % (values | {"share": share_changed(ratio or 0), "basis": self.basis})

    def _held_in_words(self) -> Iterator[str]:
        if self.after.marked:
            said = gettext(
                "They keep the evidence in %(after)s of marked samples, and %(baseline)s in %(before)s."
            )
            yield said % self._beside(percent(self.before.share_kept), percent(self.after.share_kept))
        if self.after.using:
            said = gettext(
                "With them %(after)s of steps retain their context, and with %(baseline)s %(before)s."
            )
            yield said % self._beside(percent(self.before.share_seeing), percent(self.after.share_seeing))

    def _how_sure(self) -> str:
        if self.verdict is None:
            return gettext("That is on the samples searched: there is no holdout to check it on.")
        count = self.after.requests
        if self.too_few:
            return ngettext(
                "That is on %(count)s sample that the search did not see, which is too few to rely on.",
                "That is on %(count)s samples that the search did not see, which is too few to rely on.",
                count,
            ) % {"count": number(count)}
        return gettext("That is on %(count)s samples that the search did not see.") % {"count": number(count)}

    def _caveats(self) -> Iterator[str]:
        if self.skipped:
            yield gettext("Those samples also ruled out a cheaper profile, which flatters this one a little.")
        if self.outdated:
            said = gettext("Callers now have version %(number)s, which this search did not measure.")
            yield said % {"number": self.published.number}

    def _beside(self, before: str, after: str) -> dict[str, str]:
        return {"before": before, "after": after, "baseline": self.baseline}

    @property
    def skipped(self) -> Tried | None:
        """Where this is the offer, the search's own choice, if that fell short on the unseen samples."""
        chosen = self.search.cheapest_holding()
        return chosen if self.point is self.search.offer() and self.point is not chosen else None

    @property
    def needed(self) -> int | None:
        return trials_needed(self.target) if self.target and self.target < 1 else None

    @property
    def differences(self) -> list[tuple[diff.Change, str]]:
        meanings = {FIELDS[field].label(): meaning for field, meaning in MEANINGS.items()}
        origin = self.search.points[self.search.origin].profile
        searched = {
            its.label
            for each in (self.start, self.point)
            if each.number
            for its in diff.between(origin, each.profile)
        }
        return [
            (its, str(meanings.get(its.label, SHARE_MEANING) if its.label in searched else FROM_DRAFT))
            for its in diff.between(self.start.profile, self.point.profile)
        ]

    @property
    def slots(self) -> list[SlotChange]:
        count, marked = self.point.unseen.requests, self.search.survey.marked_slots
        rows = (
            SlotChange(name, marked.get(name, 0), before / count, self.point.slots.get(name, 0) / count)
            for name, before in self.start.slots.items()
        )
        return sorted((row for row in rows if row.before or row.after), key=lambda row: -row.before)

    def overwritten(self, working: Profile) -> list[diff.Change]:
        """What taking this point would do to a profile that someone has edited since the search."""
        own = (measured(point.profile) for point in offered(self.search))
        drafted = working.changed(**measured(self.point.profile))
        return [] if measured(working) in own else diff.between(working, drafted)


def offered(search: Search) -> list[Tried]:
    """What callers have, the draft that the search began from, and then the best by cost."""
    points = [search.points[0], search.points[search.origin], *search.best()]
    return list({point.number: point for point in points}.values())


def measured(profile: Profile) -> dict[str, Any]:
    return {field: value for field, value in profile.to_json().items() if field not in NOT_MEASURED}


def chart(pick: Pick, address: str) -> Chart:
    search, start = pick.search, pick.start
    priced, frontier = search.priced, search.best()

    def spent(score: Score) -> Decimal | float | None:
        return score.cost_a_thousand if priced else score.tokens_a_sample

    def trace(name: str, points: list[Tried], **marker: Any) -> dict[str, Any]:
        scores = list(map(_shown, points))
        return {
            "name": name,
            "mode": "markers",
            "x": list(map(spent, scores)),
            "y": [score.share_held for score in scores],
            "text": [f"{_name(pick, p)}: {percent(_shown(p).share_held)}" for p in points],
            "hovertemplate": "%{text}<extra></extra>",
            "links": [f"{address}?point={point.number}" for point in points],
            "marker": marker,
        }

    # The two sides' samples differ in size, so the search is drawn to the scale of the unseen ones.
    scale = float(spent(pick.before) or 1) / float(spent(start.seen) or 1)
    tried = {
        "name": gettext("Tried in the search, to the same scale"),
        "mode": "markers",
        "x": [float(spent(point.seen) or 0) * scale for point in search.points],
        "y": [point.seen.share_held for point in search.points],
        "hoverinfo": "skip",
        "marker": {"color": "var(--muted)", "opacity": 0.3, "size": 5},
    }
    best = gettext("The best, on the holdout") if search.survey.unseen else gettext("The best")
    ring = {"color": "var(--series-1)", "size": 20, "symbol": "circle-open", "line": {"width": 2}}
    traces = [
        tried,
        trace(best, frontier, color="var(--series-1)", size=9) | _bars(search, frontier),
        trace(_name(pick, start), [start], color="var(--text)", size=13, symbol="diamond"),
        trace(gettext("Picked"), [pick.point], **ring),
    ]
    lowest = min(_shown(point).share_held for point in [start, *frontier])
    cost, tokens = gettext("Input cost of 1,000 samples"), gettext("Tokens a sample")
    unit, held = cost if priced else tokens, _held_label(start.seen)
    return Chart(
        gettext("%(across)s and %(up)s") % {"across": unit, "up": held},
        traces,
        [
            gettext("Profile"),
            tokens,
            cost,
            held,
            gettext("Confidence interval"),
            gettext("On the samples searched"),
        ],
        [_row(pick, point, address) for point in offered(search)],
        {
            "hovermode": "closest",
            "xaxis": {"title": {"text": unit}, "rangemode": "tozero", "tickprefix": "$" if priced else ""},
            "yaxis": {
                "title": {"text": held},
                "tickformat": ".0%",
                "range": [max(-0.03, lowest - 0.1), 1.03],
            },
        },
        height=380,
    )


def _held_label(score: Score) -> str:
    if score.marked and score.using:
        return gettext("Evidence and context retained")
    return gettext("Evidence kept") if score.marked else gettext("Context retained")


def _name(pick: Pick, point: Tried) -> str:
    if point is pick.start or not point.number:
        return capfirst(pick.baseline if point is pick.start else pick.began)
    if point.number == pick.search.origin:
        return gettext("Draft")
    return gettext("Profile %(number)s") % {"number": point.number}


def _shown(point: Tried) -> Score:
    return point.unseen if point.unseen.requests else point.seen


def _bars(search: Search, points: list[Tried]) -> dict[str, Any]:
    kept = [found.held for point in points if (found := verdict(search, point))]
    bars = {"array": [k.high - k.share for k in kept], "arrayminus": [k.share - k.low for k in kept]}
    return {"error_y": {**bars, "thickness": 1, "width": 0, "color": "var(--series-1)"}} if kept else {}


def _row(pick: Pick, point: Tried, address: str) -> list[str | Cell]:
    shown, found = _shown(point), verdict(pick.search, point)
    ends = found and {"low": percent(found.held.low, 0), "high": percent(found.held.high, 0)}
    return [
        Cell(_name(pick, point), f"{address}?point={point.number}"),
        number(shown.tokens_a_sample),
        money(shown.cost_a_thousand),
        percent(shown.share_held),
        gettext("%(low)s to %(high)s") % ends if ends else percent(None),
        percent(point.seen.share_held),
    ]
