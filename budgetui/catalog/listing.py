"""Finds a model's entry in genai-prices, without the list's own matching by prefix."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from budgetui.catalog.names import same_snapshot
from budgetui.catalog.providers import LOCAL, provider_id
from budgetui.catalog.spelling import Spelling, normalise, parse

if TYPE_CHECKING:
    from genai_prices.types import MatchLogic, ModelInfo, Provider

# The list leaves these out. Anthropic's price table gives each the rates of its twin.
_PRICED_LIKE = {"claude-mythos-5": "claude-fable-5", "claude-mythos-5.1": "claude-fable-5-1"}
# Logs name these for any server that speaks their API.
_API_SHAPES = ("openai", "anthropic")
_RELEASE_STAGE = re.compile(r"-(preview|exp|beta)\b")


class Entry(NamedTuple):
    provider: str
    info: "ModelInfo"
    assumed: bool = False
    """Neither the log nor the name says that this provider sold it."""


class ListEdition(NamedTuple):
    version: str
    checked: date | None
    """The list carries no date of its own; this is the latest day on which its notes say a price was checked."""


@cache
def providers() -> dict[str, "Provider"]:
    # Loading takes a good part of a second, which a program that never asks for a price should not pay.
    from genai_prices.data import providers

    return {provider.id: provider for provider in providers}


@cache
def edition() -> ListEdition:
    from genai_prices import __version__

    notes = " ".join(m.price_comments or "" for provider in providers().values() for m in provider.models)
    days = re.findall(r"(?i)(?:verified|checked|observed)(?: on)? (\d{4}-\d\d-\d\d)", notes)
    return ListEdition(__version__, date.fromisoformat(max(days)) if days else None)


@lru_cache(maxsize=16384)
def find(model: str, provider: str = "") -> Entry | None:
    name, spelling = normalise(model), parse(model)
    if twin := _PRICED_LIKE.get(spelling.model):
        return _at(provider_id(provider), name) or find(twin, provider)
    named = list(filter(None, [provider_id(provider), spelling.platform]))
    if named and named[0] in _API_SHAPES:
        named.reverse()
    if LOCAL in named:
        return None
    for seller in named:
        if entry := _at(seller, name):
            return entry
    hosts = [seller for seller in named if seller in providers() and seller not in _API_SHAPES]
    if hosts and not spelling.proprietary and hosts != [spelling.maker]:
        return _at("openrouter", name, assumed=True) if not provider and "/" in name else None
    if (spelling.proprietary or not spelling.owner) and (entry := _at(spelling.maker, name, bool(hosts))):
        return entry
    return _only_seller(name)


def _only_seller(name: str) -> Entry | None:
    """An open model's price depends on its host, so its name must point to one."""
    if "/" in name and (info := _spelled_out("openrouter").get(name)):
        return Entry("openrouter", info, assumed=True)
    sellers = [seller for seller in providers() if seller != "openrouter" and name in _spelled_out(seller)]
    return Entry(sellers[0], _spelled_out(sellers[0])[name], assumed=True) if len(sellers) == 1 else None


def _at(seller: str, name: str, assumed: bool = False) -> Entry | None:
    if seller not in providers():
        return None
    info = _match(seller, name)
    return Entry(seller, info, assumed) if info else None


def _match(seller: str, name: str) -> "ModelInfo | None":
    spelling = parse(name)
    parts = name.split("/")
    tails = ["/".join(parts[start:]) for start in range(len(parts))]
    for tail in tails:
        if info := _spelled_out(seller).get(tail):
            return info
    if re.search(r":(free|batch|extended|online|\d+(\.\d+)?b)", spelling.bare):
        return None  # Priced apart from the plain model, or one of Ollama's local tags.
    info = providers()[seller].find_model(parts[-1])
    if info and _is_about(info, spelling):
        return info
    return _by_model(seller, spelling)


def _is_about(info: "ModelInfo", spelling: Spelling) -> bool:
    """Whether an entry that matched by prefix or pattern is this model, and not one it begins like."""
    if spelling.bare.startswith("ft:") or ".ft-" in spelling.bare:
        return info.id.startswith("ft:") or ".ft-" in info.id
    model = _RELEASE_STAGE.sub("", spelling.model)
    return any(_RELEASE_STAGE.sub("", parse(text).model) == model for text in _names(info))


def _by_model(seller: str, spelling: Spelling) -> "ModelInfo | None":
    """Another spelling of a listed model. A new snapshot counts only where all others share one entry."""
    listed = _spellings(seller).get(spelling.model, [])
    pinned = [info for other, info in listed if same_snapshot(other.snapshot, spelling.snapshot)]
    found = {info.id: info for info in pinned or [info for _, info in listed]}
    return next(iter(found.values())) if len(found) == 1 else None


@cache
def _spelled_out(seller: str) -> dict[str, "ModelInfo"]:
    models = reversed(providers()[seller].models)
    return {text.lower(): info for info in models for how, text in _clauses(info.match) if how == "equals"}


@cache
def _spellings(seller: str) -> dict[str, list[tuple[Spelling, "ModelInfo"]]]:
    by_model = defaultdict(list)
    for info in providers()[seller].models:
        for text in _names(info):
            if not re.search(r":[a-z]+$", info.id):
                by_model[parse(text).model].append((parse(text), info))
    return by_model


def _names(info: "ModelInfo") -> list[str]:
    return [info.id, *(text for how, text in _clauses(info.match) if how != "regex")]


def _clauses(match: "MatchLogic") -> Iterator[tuple[str, str]]:
    [(how, value)] = vars(match).items()
    if isinstance(value, list):
        for clause in value:
            yield from _clauses(clause)
    else:
        yield how, value
