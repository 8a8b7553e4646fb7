"""A profile: how much of the window may be filled, and how the slots share it.

Each field is declared here and nowhere else. Its checks, the built-in profiles, the API's schema, the
editor's form and the labels of a diff all follow from the declaration.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Decimal
from typing import Annotated, Any, Literal, get_args, get_type_hints

import msgspec
from msgspec.structs import replace

from budgetui.context.errors import AllocationError, check_range, from_validation
from budgetui.context.slots import MOST_SLOTS as MOST_SLOTS
from budgetui.context.slots import Slot as Slot
from budgetui.context.slots import check_slots, share_of, standard_slots
from budgetui.context.slots import exact as exact
from budgetui.phrases import Sentence, sentence

Sensitivity = Literal["low", "medium", "high"]
Layout = Literal["attention", "cache"]
Ranking = Literal["builtin", "scores", "cross-encoder"]
HistoryMethod = Literal["keywords", "summary", "truncate"]
Lookup = Callable[[str], "Profile | None"]

MOST_TOKENS = 10**9
# Any change of the limits moves a chat's cuts and loses its prompt cache, so they follow the money in steps.
BUDGET_STEP = Decimal("0.05")

ABOVE_ZERO = sentence("profile.fill_cap", "Must be above 0 and at most 1.")
TIER_TWICE = sentence("profile.tier_twice", "A tier is listed twice.")
NOT_A_PROFILE = sentence("profile.shape", 'Expected a name, or an object such as {"base": "medium"}.')
BROKEN_NAME = sentence("profile.broken_name", "A name holds half of a character.")
NOT_FOUND = sentence("profile.not_found", "No profile is named %(name)s.")
NOT_BUILT_IN = sentence(
    "profile.not_built_in", "No profile is named %(name)s. The built-in ones are low, medium and high."
)
_NO_LIMIT = sentence("field.no_limit", "No limit")
_ASKS_FIRST = sentence("field.connection.help", "The preview asks before it spends.")


@dataclass(frozen=True, eq=False)
class ProfileField:
    """What there is to know of a field besides its type and its default, which is `medium`'s value."""

    group: Literal["budget", "slots", "items", "history", "money"]
    label: Sentence
    help: Sentence | None = None
    bounds: tuple[float, float] | None = None
    share: bool = False
    """People read and type it in percent."""
    choices: Mapping[str, Sentence] = field(default_factory=dict)
    unset: Sentence | None = None
    """What null means."""
    names: Literal["connection", "budget"] | None = None
    """The kind of thing on the server that the value names."""
    by_sensitivity: Mapping[Sensitivity, object] = field(default_factory=dict)
    """The built-in profiles' values, where they are not the default."""
    earlier: object = msgspec.UNSET
    """For a field that the first release lacked: the value under which a profile does what it did then."""


class Profile(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Always valid: making one with a bad value raises `AllocationError`."""

    name: str | None = None
    version: int | None = None
    sensitivity: Annotated[
        Sensitivity,
        ProfileField(
            "budget",
            sentence("field.sensitivity", "Cost sensitivity"),
            sentence(
                "field.sensitivity.help", "How hard the profile saves. Advice on usual values follows it."
            ),
            choices={
                "low": sentence("field.sensitivity.low", "Low"),
                "medium": sentence("field.sensitivity.medium", "Medium"),
                "high": sentence("field.sensitivity.high", "High"),
            },
            by_sensitivity={"low": "low", "high": "high"},
        ),
    ] = "medium"
    fill_cap: Annotated[
        float,
        ProfileField(
            "budget",
            sentence("field.fill_cap", "Fill cap"),
            sentence(
                "field.fill_cap.help", "The share of the model’s window that may be filled: the token budget."
            ),
            bounds=(0, 1),
            share=True,
            by_sensitivity={"low": 0.70, "high": 0.35},
        ),
    ] = 0.55
    max_tokens: Annotated[
        int | None,
        ProfileField(
            "budget",
            sentence("field.max_tokens", "Most tokens"),
            sentence("field.max_tokens.help", "A cap on the budget, for very large windows."),
            bounds=(1, MOST_TOKENS),
            unset=_NO_LIMIT,
        ),
    ] = None
    output_reserve: Annotated[
        int,
        ProfileField(
            "budget",
            sentence("field.output_reserve", "Kept for the reply"),
            sentence("field.output_reserve.help", "Tokens. At most a quarter of the window is reserved."),
            bounds=(0, MOST_TOKENS),
        ),
    ] = 4096
    lend_spare: Annotated[
        bool,
        ProfileField(
            "slots",
            sentence("field.lend_spare", "Lend unused share"),
            sentence("field.lend_spare.help", "Off makes each share a hard cap."),
            by_sensitivity={"high": False},
        ),
    ] = True
    top_k: Annotated[
        int | None,
        ProfileField(
            "items",
            sentence("field.top_k", "Retrieval items kept"),
            sentence("field.top_k.help", "How many of the best-ranked documents are sent."),
            bounds=(0, MOST_TOKENS),
            unset=_NO_LIMIT,
            by_sensitivity={"low": 8, "high": 3},
        ),
    ] = 5
    min_score: Annotated[
        float | None,
        ProfileField(
            "items",
            sentence("field.min_score", "Lowest score kept"),
            sentence("field.min_score.help", "From 0 to 1."),
            bounds=(0, 1),
        ),
    ] = None
    ranking: Annotated[
        Ranking,
        ProfileField(
            "items",
            sentence("field.ranking", "Ranking"),
            choices={
                "builtin": sentence("field.ranking.builtin", "Built-in"),
                "scores": sentence("field.ranking.scores", "The caller’s scores"),
                "cross-encoder": sentence("field.ranking.cross_encoder", "Cross-encoder"),
            },
        ),
    ] = "builtin"
    ranking_connection: Annotated[
        str | None,
        ProfileField(
            "items",
            sentence("field.ranking_connection", "Rank with a model"),
            _ASKS_FIRST,
            names="connection",
        ),
    ] = None
    memory_tiers: Annotated[
        tuple[str, ...] | None,
        ProfileField(
            "items",
            sentence("field.memory_tiers", "Memory tiers"),
            sentence("field.memory_tiers.help", "The tiers that may enter, in order, with commas between."),
            unset=sentence("field.memory_tiers.unset", "All"),
        ),
    ] = None
    history_tokens: Annotated[
        int | None,
        ProfileField(
            "history",
            sentence("field.history_tokens", "History size"),
            sentence(
                "field.history_tokens.help",
                "Past this many tokens, older messages are cut when that saves money. "
                "Plain conversation counts at a quarter of its size.",
            ),
            bounds=(1, MOST_TOKENS),
            unset=_NO_LIMIT,
            by_sensitivity={"low": 100_000, "high": 15_000},
            earlier=None,
        ),
    ] = 28_000
    compress_at: Annotated[
        float,
        ProfileField(
            "history",
            sentence("field.compress_at", "Compress history at"),
            sentence(
                "field.compress_at.help", "The request grows until it passes this share of the token budget."
            ),
            bounds=(0, 1),
            share=True,
            by_sensitivity={"low": 0.70, "high": 0.60},
        ),
    ] = 0.65
    history_turns: Annotated[
        int | None,
        ProfileField(
            "history",
            sentence("field.history_turns", "Turns kept word for word"),
            sentence("field.history_turns.help", "The most that a cut keeps. More are added until the next."),
            bounds=(0, MOST_TOKENS),
            unset=_NO_LIMIT,
            by_sensitivity={"low": 15, "high": 5},
        ),
    ] = 10
    keep_working_set: Annotated[
        bool,
        ProfileField(
            "history",
            sentence("field.keep_working_set", "Keep the working set"),
            sentence(
                "field.keep_working_set.help", "A cut keeps an agent’s plan and the files that it works on."
            ),
            earlier=False,
        ),
    ] = True
    skip_repeats: Annotated[
        bool,
        ProfileField(
            "history",
            sentence("field.skip_repeats", "Send repeated text once"),
            sentence(
                "field.skip_repeats.help",
                "Lines of a tool’s result that the request already holds become a pointer.",
            ),
            earlier=False,
        ),
    ] = True
    history_search: Annotated[
        float,
        ProfileField(
            "history",
            sentence("field.history_search", "Bring back matching turns"),
            sentence(
                "field.history_search.help",
                "The share of history’s room that may go to dropped turns that match the input.",
            ),
            bounds=(0, 1),
            share=True,
            earlier=0.0,
        ),
    ] = 0.0
    search_passages: Annotated[
        int | None,
        ProfileField(
            "history",
            sentence("field.search_passages", "Passages brought back"),
            sentence(
                "field.search_passages.help", "The most for one request. They are never read from the cache."
            ),
            bounds=(1, MOST_TOKENS),
            unset=_NO_LIMIT,
            earlier=12,
        ),
    ] = None
    history_method: Annotated[
        HistoryMethod,
        ProfileField(
            "history",
            sentence("field.history_method", "Older history"),
            choices={
                "keywords": sentence("field.history_method.keywords", "Summary that keeps keywords"),
                "summary": sentence("field.history_method.summary", "Plain summary"),
                "truncate": sentence("field.history_method.truncate", "Dropped (truncation)"),
            },
        ),
    ] = "keywords"
    summary_connection: Annotated[
        str | None,
        ProfileField(
            "history",
            sentence("field.summary_connection", "Summarise with a model"),
            _ASKS_FIRST,
            names="connection",
        ),
    ] = None
    layout: Annotated[
        Layout,
        ProfileField(
            "history",
            sentence("field.layout", "Layout"),
            choices={
                "attention": sentence("field.layout.attention", "For attention: retrieval first"),
                "cache": sentence("field.layout.cache", "For the prompt cache: history first"),
            },
        ),
    ] = "attention"
    prompt_cache: Annotated[
        bool,
        ProfileField(
            "history",
            sentence("field.prompt_cache", "Use the prompt cache"),
            sentence(
                "field.prompt_cache.help",
                "Documents go after a long history, and a wrapped client asks for the cache where that pays.",
            ),
            earlier=False,
        ),
    ] = True
    follows_budget: Annotated[
        str | None,
        ProfileField(
            "money",
            sentence("field.follows_budget", "Follow a budget"),
            sentence("field.follows_budget.help", "The API and the client then apply what is left of it."),
            names="budget",
        ),
    ] = None
    budget_floor: Annotated[
        float,
        ProfileField(
            "money",
            sentence("field.budget_floor", "Floor"),
            sentence(
                "field.budget_floor.help",
                "With no money left, the limits shrink to this share of themselves.",
            ),
            bounds=(0.05, 1),
            share=True,
        ),
    ] = 0.4
    slots: tuple[Slot, ...] = standard_slots(0.15, 0.35, 0.10, 0.30)

    def __post_init__(self) -> None:
        check_fill_cap(self.fill_cap)
        for name, about in FIELDS.items():
            if about.bounds:
                check_range(name, getattr(self, name), *about.bounds)
        if self.memory_tiers and len(set(self.memory_tiers)) < len(self.memory_tiers):
            raise AllocationError("memory_tiers", TIER_TWICE())
        check_slots(self.slots)

    @classmethod
    def from_json(cls, given: object, lookup: Lookup | None = None) -> "Profile":
        """Read a name, or an object of fields over the profile that `base` names (`medium` if none).

        A whole profile that an earlier release saved goes on doing what it did.
        """
        if isinstance(given, Profile):
            return given
        if isinstance(given, str):
            return _named(given, lookup, "profile")
        if not isinstance(given, Mapping):
            raise AllocationError("profile", NOT_A_PROFILE())
        fields = dict(given)
        if "base" not in fields and FIELDS.keys() - _EARLIER.keys() <= fields.keys():
            fields = _EARLIER | fields
        base = _named(fields.pop("base"), lookup, "base") if "base" in fields else cls()
        # With fields laid over it, it is no longer the version that was published.
        return base.changed(**{"version": None, **fields}) if fields else base

    @classmethod
    def from_newer(cls, given: Mapping[str, Any]) -> tuple["Profile", list[str]]:
        """Read what a later server published. Also gives the names of the fields that were passed over."""
        unknown: set[str] = set()

        def known(fields: Any, kind: type[msgspec.Struct], prefix: str) -> Any:
            if not isinstance(fields, Mapping):
                return fields
            unknown.update(prefix + name for name in fields if name not in kind.__struct_fields__)
            return {name: value for name, value in fields.items() if name in kind.__struct_fields__}

        fields = known(given, cls, "")
        if isinstance(slots := fields.get("slots"), list):
            fields["slots"] = [known(slot, Slot, "slots.") for slot in slots]
        return cls.from_json(fields), sorted(unknown)

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in fields.items()
            if name in FIELDS or value is not None
        }

    def changed(self, /, **fields: object) -> "Profile":
        try:
            return msgspec.convert(self.to_json() | fields, Profile)
        except msgspec.ValidationError as error:
            cause = error.__cause__
            raise (cause if isinstance(cause, AllocationError) else from_validation(error)) from None
        except UnicodeEncodeError:
            raise AllocationError("profile", BROKEN_NAME()) from None

    def slot(self, name: str) -> Slot | None:
        return next((slot for slot in self.slots if slot.name == name), None)

    def budget(self, window: int) -> int:
        reserve = min(self.output_reserve, window // 4)
        return min(share_of(window, self.fill_cap), window - reserve, self.max_tokens or window)

    def tightened(self, remaining_budget: float | None) -> "Profile":
        """Scale the limits in even steps, from whole with all the money left to the floor with none."""
        if remaining_budget is None or remaining_budget >= 1:
            return self
        floor = exact(self.budget_floor)
        scale = floor + (1 - floor) * round(exact(remaining_budget) / BUDGET_STEP) * BUDGET_STEP

        def fewer(count: int | None) -> int | None:
            return count and max(1, int((count * scale).to_integral_value(ROUND_HALF_UP)))

        return replace(
            self,
            fill_cap=float(exact(self.fill_cap) * scale),
            compress_at=float(exact(self.compress_at) * scale),
            max_tokens=fewer(self.max_tokens),
            history_tokens=fewer(self.history_tokens),
            top_k=fewer(self.top_k),
            history_turns=fewer(self.history_turns),
        )


_DECLARED = {
    name: get_args(hint)
    for name, hint in get_type_hints(Profile, include_extras=True).items()
    if hasattr(hint, "__metadata__")
}
# Every field but `name`, `version` and `slots`, in the order that people see them.
FIELDS: Mapping[str, ProfileField] = {name: about for name, (_, about) in _DECLARED.items()}
FIELD_TYPES: Mapping[str, Any] = {name: kind for name, (kind, _) in _DECLARED.items()}
_EARLIER = {name: about.earlier for name, about in FIELDS.items() if about.earlier is not msgspec.UNSET}


def check_fill_cap(fill_cap: float) -> None:
    if not 0 < fill_cap <= 1:
        raise AllocationError("fill_cap", ABOVE_ZERO())


def _named(name: object, lookup: Lookup | None, field: str) -> Profile:
    found = (lookup or BUILT_IN.get)(name) if isinstance(name, str) else None
    if found is None:
        raise AllocationError(field, (NOT_FOUND if lookup else NOT_BUILT_IN)(name=repr(name)))
    return found


def _built_in(name: Sensitivity, **slots: tuple[Slot, ...]) -> Profile:
    own = {key: about.by_sensitivity[name] for key, about in FIELDS.items() if name in about.by_sensitivity}
    return replace(Profile(), name=name, **own, **slots)


BUILT_IN: Mapping[str, Profile] = {
    "low": _built_in("low", slots=standard_slots(0.10, 0.40, 0.10, 0.30)),
    "medium": _built_in("medium"),
    "high": _built_in("high", slots=standard_slots(0.20, 0.20, 0.05, 0.20)),
}
