"""A sample's replay as the pages show it: the headline, what was lost, and the charts."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import accumulate
from typing import Any

from django.utils.translation import gettext, gettext_lazy

from budgetui.base.pages.charts import Cell, Chart
from budgetui.context.profile import Profile
from budgetui.figures import money, number
from budgetui.phrases import Phrase
from budgetui.prompts.profiles.trial import Scene
from budgetui.replay import wording
from budgetui.replay.fixes import Fix, find_fix, why_costs_more
from budgetui.replay.results import InputBill, Step

CACHED, FRESH, EVERYTHING = "var(--series-2)", "var(--series-1)", "var(--border-strong)"
HEIGHT = 260

BUILT_IN_METHODS = gettext_lazy(
    "The replay ranks and summarises with the built-in methods. What the profile’s model would choose, and "
    "its own cost, are not in these figures.",
)
OTHER_WINDOW = gettext_lazy("Callers get the model’s own window of %(window)s tokens, and so other figures.")


class SampleReplay:
    """Raises AllocationError where the sample cannot be fitted."""

    def __init__(self, scene: Scene, settings: Profile) -> None:
        self.scene, self.settings = scene, settings
        self.in_words = scene.in_words(settings)
        self.replay = scene.replay(settings)
        self.caching = scene.player.caching

    @property
    def headline(self) -> Phrase:
        return wording.headline(self.replay, caching=self.caching)

    @property
    def whole_bill(self) -> Phrase | None:
        return wording.whole_bill(self.replay)

    @property
    def why_costs_more(self) -> Phrase | None:
        if not self.replay.costs_more:
            return None
        return why_costs_more(self.replay, self.settings, retrieves=self.scene.player.conversation.retrieves)

    @cached_property
    def fix(self) -> Fix | None:
        if not self.replay.costs_more:
            return None
        return find_fix(self.settings, self.scene.replay, retrieves=self.scene.player.conversation.retrieves)

    @property
    def losses(self) -> list[Phrase]:
        return list(wording.losses(self.replay))

    @property
    def mean_tokens(self) -> tuple[int, int]:
        """Under the profile, where reading again is a call too, and with everything sent."""
        replay, steps = self.replay, len(self.replay.steps)
        calls = steps + replay.steps_reading_again
        return round(replay.charge.tokens / calls), round(replay.charge_unfitted.tokens / steps)

    @property
    def share_retained(self) -> float:
        return self.replay.steps_seeing / self.replay.steps_using

    @property
    def accuracy(self) -> Phrase | None:
        return wording.accuracy(self.replay)

    @property
    def limits(self) -> list[Phrase | str]:
        """What must be read beside the headline."""
        past = self.replay.steps_past_window
        by_a_model = self.settings.ranking_connection or self.settings.summary_connection
        real = self.scene.real_window
        return [
            *[OTHER_WINDOW % {"window": number(real)}] * bool(real),
            *[wording.PAST_WINDOW(count=past)] * bool(past),
            *[str(BUILT_IN_METHODS)] * bool(by_a_model),
        ]

    @property
    def assumptions(self) -> list[Phrase]:
        again = [wording.READING_AGAIN()] * bool(self.replay.steps_reading_again)
        return [*wording.assumptions(self.scene.player), *again, wording.RECORDED()]

    def saving_on(self, calls: int) -> Decimal | None:
        """On that many calls, in conversations like this one."""
        saving = self.replay.saving
        return (
            saving * calls / len(self.replay.steps)
            if saving and saving > 0 and not self.replay.breaks_even
            else None
        )

    @property
    def tokens_chart(self) -> Chart:
        steps = self.replay.steps
        names = gettext("Cached"), gettext("Fresh"), gettext("Everything"), gettext("Cut")
        cuts = [step for step in steps if step.cut]
        cut_marks = {
            "mode": "markers",
            "marker": {"symbol": "triangle-down", "size": 9, "color": "var(--text)"},
        }
        traces = [
            _trace(steps, names[0], lambda s: s.fitted.charge.read, type="bar", marker={"color": CACHED}),
            _trace(steps, names[1], lambda s: s.fitted.charge.fresh, type="bar", marker={"color": FRESH}),
            _trace(steps, names[2], lambda s: s.unfitted.charge.tokens, **_line(EVERYTHING, "dot")),
            _trace(cuts, names[3], lambda s: s.unfitted.charge.tokens, **cut_marks, hoverinfo="skip"),
        ]
        rows = list(map(_tokens_row, steps))
        layout = _layout(len(steps), {"tickformat": "~s", "hoverformat": ","}) | {
            "barmode": "stack",
            "bargap": 0.15 if len(steps) < 50 else 0,
        }
        return Chart(gettext("Tokens of each step"), traces, [gettext("Step"), *names], rows, layout, HEIGHT)

    @property
    def cost_chart(self) -> Chart:
        steps, names = self.replay.steps, (gettext("This profile"), gettext("Everything"))
        fitted, unfitted = _running([s.bills for s in steps]), _running([[s.unfitted] for s in steps])
        traces = [
            _trace(steps, names[0], lambda step: fitted[step.number - 1], **_line(FRESH, "solid")),
            _trace(steps, names[1], lambda step: unfitted[step.number - 1], **_line(EVERYTHING, "dot")),
        ]
        sums = zip(steps, fitted, unfitted, strict=True)
        rows: list[list[str | Cell]] = [[_link(step), money(a), money(b)] for step, a, b in sums]
        layout = _layout(len(steps), {"tickprefix": "$", "hoverformat": ".3r"})
        return Chart(gettext("Running cost"), traces, [gettext("Step"), *names], rows, layout, HEIGHT)


def _tokens_row(step: Step) -> list[str | Cell]:
    counts = step.fitted.charge.read, step.fitted.charge.fresh, step.unfitted.charge.tokens
    return [_link(step), *map(number, counts), gettext("Yes") if step.cut else ""]


def _running(steps: Sequence[list[InputBill]]) -> list[Decimal]:
    return list(accumulate(sum(filter(None, (bill.cost for bill in bills)), Decimal(0)) for bills in steps))


def _link(step: Step) -> Cell:
    """The editor's script shows the step that the URL names."""
    return Cell(str(step.number), f"#step-{step.number}")


def _trace(steps: Sequence[Step], name: str, value: Callable[[Step], object], **look: Any) -> dict[str, Any]:
    points = {"x": [step.number for step in steps], "y": list(map(value, steps))}
    return {"name": name, **points, "links": [_link(step).url for step in steps], **look}


def _line(colour: str, dash: str) -> dict[str, Any]:
    return {"mode": "lines", "line": {"color": colour, "dash": dash, "width": 2}}


def _layout(steps: int, values: dict[str, str]) -> dict[str, Any]:
    return {
        "hovermode": "x unified",
        "legend": {"traceorder": "normal", "font": {"size": 11}},
        "xaxis": {"range": [0.4, steps + 0.6], **({"dtick": 1} if steps < 10 else {})},
        "yaxis": {"rangemode": "tozero", **values},
    }
