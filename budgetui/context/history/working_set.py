"""The working set: what an agent is likeliest to need of the tool calls and results that a cut drops.

Agents mostly come back to what they wrote themselves: their plan, their commands and their edits. Then come
the files that they read and went on to use. These are quoted word for word, in order, and each line once.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached

from budgetui.catalog.tokenizers import Tokenizer
from budgetui.context.history.summary import Summary, remembered
from budgetui.context.history.tool_text import unnumbered, written_out
from budgetui.context.history.transcript import DroppedTranscript
from budgetui.context.messages.form import WORKING_SET_HEADING
from budgetui.context.text.cuts import GAP

# A text is kept or left in pieces of this many lines, so that a large file can be kept in part.
PIECE_LINES = 30
# A shorter line, such as a brace, is no sign that text was repeated or used.
SHORTEST_LINE = 8
SHORTEST_USED_LINE = 20
# A piece's worth: a result's against a call's, the ages in calls at which it and a later use of it count
# half, and how much the length of its text counts against it.
RESULT_WORTH = 0.25
HALF_WORTH_AGE = 40
HALF_WORTH_USE = 10
LENGTH_PENALTY = 0.4
# Only this many of the newest characters are read, which bounds the time on a very long run.
READ_WITHIN = 1_000_000
LONGEST_LABEL = 160
# No tokenizer takes more, so most pieces that cannot fit go uncounted.
MOST_CHARACTERS_A_TOKEN = 8

_PLAN = re.compile(r"\w*(?:todo|plan|task_?list)\w*\(", re.IGNORECASE)
# The name of a long argument is always quoted, or an edit's old text could be taken for its new.
_ARGUMENT = re.compile(r"\w+:")
_FILE = re.compile(r"(?<![^\s\"'>/])[\w-]+\.[a-z]{1,4}(?![^\s\"':<])")


class _Content(NamedTuple):
    """What is read from a text alone. `lines` are as they are quoted, and `bare` as they are compared."""

    lines: list[str]
    bare: list[str]
    copyable: frozenset[str]
    """The lines that are long enough to show a use."""
    files: frozenset[str]
    """Those that a call names."""
    length: int
    is_plan: bool


class _Text(NamedTuple):
    """A call or a result. `call` is the number of the call that it is, or that it answers."""

    passage: int
    call: int
    is_call: bool
    content: _Content
    files: frozenset[str]


@remembered
def working_set(
    dropped: DroppedTranscript, kept: DroppedTranscript, tokens: int, tokenizer: Tokenizer
) -> Summary:
    """`kept` is the turns that the cut kept, which show what is in use and need not be quoted again."""
    old, recent = _texts(dropped), _texts(kept)
    ranked = _ranked(_without_old_plans(old, kept), old, recent)
    room = tokens - tokenizer.count(WORKING_SET_HEADING)
    while room > 0:
        written = _written(old, _chosen(ranked, recent, room, tokenizer), dropped)
        if (excess := tokenizer.count(written.text) - tokens) <= 0:
            return written
        room -= excess + tokens // 50
    return Summary("", {})


def _texts(transcript: DroppedTranscript) -> list[_Text]:
    texts: list[_Text] = []
    waiting: list[_Text] = []
    calls = 0
    for passage in sorted(
        transcript.within(sorted(transcript.by("call", "tool"), reverse=True), READ_WITHIN)
    ):
        is_call = transcript.speakers[passage] == "call"
        content = _content(transcript.texts[passage], is_call)
        if is_call:
            texts.append(_Text(passage, calls := calls + 1, True, content, content.files))
            # Results come in the order of their calls, after the last call of the reply.
            waiting = [*waiting, texts[-1]] if len(texts) > 1 and texts[-2].is_call else [texts[-1]]
        elif waiting:
            asked = waiting.pop(0) if len(waiting) > 1 else waiting[0]
            texts.append(_Text(passage, asked.call, False, content, asked.files))
        else:
            texts.append(_Text(passage, 0, False, content, frozenset()))
    return texts


def _size(content: _Content) -> int:
    return 150 * len(content.lines) + 2 * content.length


@cached(LRUCache(12 * READ_WITHIN, _size), lambda *key: hash(key), Lock())
def _content(text: str, is_call: bool) -> _Content:
    """Each cut reads mostly what the one before it did."""
    lines = (written_out(text) if is_call else text).split("\n")
    bare = [line.strip() for line in unnumbered(lines)]
    return _Content(
        lines,
        bare,
        copyable=frozenset([line for line in bare if len(line) >= SHORTEST_USED_LINE]),
        files=frozenset(_FILE.findall("\n".join([*lines[:3], lines[-1]])[:1000]) if is_call else ()),
        length=sum(map(len, lines)),
        is_plan=is_call and bool(_PLAN.match(text.replace("\n", "(", 1))),
    )


def _without_old_plans(old: list[_Text], kept: DroppedTranscript) -> list[_Text]:
    plans = [text.call for text in old if text.content.is_plan]
    replaced = plans if any(_PLAN.match(kept.texts[n]) for n in kept.by("call")) else plans[:-1]
    return [text for text in old if text.call not in replaced]


def _ranked(wanted: list[_Text], old: list[_Text], recent: list[_Text]) -> list[tuple[_Text, int]]:
    """Each piece as its text and its first line, the most useful first.

    A later call uses a text if it names the same file, or copies one of its lines.
    """
    cut_at = old[-1].call if old else 0
    calls = [text for text in [*old, *recent] if text.is_call]
    users: dict[str, list[int]] = defaultdict(list)
    for number, call in enumerate(calls, 1):
        for mark in call.files | call.content.copyable:
            users[mark].append(number)
    used = set(users)

    def worth(text: _Text) -> float:
        if text.content.is_plan:
            return float("inf")
        marks = used & text.files | used & text.content.copyable
        later = {number for mark in marks for number in users[mark] if number > text.call}
        uses = sum([HALF_WORTH_USE / (HALF_WORTH_USE + len(calls) - number) for number in sorted(later)])
        fresh = HALF_WORTH_AGE / (HALF_WORTH_AGE + cut_at - text.call)
        length: float = (30 + text.content.length) ** LENGTH_PENALTY
        return (1 if text.is_call else RESULT_WORTH) * fresh * (1 + uses / 2) / length

    by_worth = sorted(wanted, key=worth, reverse=True)
    return [(text, first) for text in by_worth for first in range(0, len(text.content.lines), PIECE_LINES)]


def _chosen(
    ranked: list[tuple[_Text, int]], recent: list[_Text], room: int, tokenizer: Tokenizer
) -> dict[int, list[int]]:
    """The lines to quote of each passage."""
    held = {line for text in recent for line in text.content.bare}
    chosen: dict[int, list[int]] = {}
    for text, first in ranked:
        lines, bare, framing = text.content.lines, text.content.bare, 4 if text.is_call else 20
        if framing > room:
            continue
        places = range(first, min(first + PIECE_LINES, len(lines)))
        if not _may_fit(text.content, places, held, room):
            continue
        new = list(_new_lines(bare, places, held))
        if sum(len(lines[n]) for n in new) <= MOST_CHARACTERS_A_TOKEN * room:
            cost = tokenizer.count("\n".join(_with_gaps(lines, new))) + framing
            if cost <= room:
                room -= cost
                chosen.setdefault(text.passage, []).extend(new)
                held.update(bare[n] for n in new)
    return chosen


def _may_fit(content: _Content, places: range, held: set[str], room: int) -> bool:
    """Whether it has new lines, and those alone are not too long. A few lines rule out most pieces."""
    characters = 0
    for n in places:
        if len(content.bare[n]) >= SHORTEST_LINE and content.bare[n] not in held:
            characters += len(content.lines[n])
            if characters > MOST_CHARACTERS_A_TOKEN * room:
                return False
    return characters > 0


def _new_lines(bare: list[str], places: range, held: set[str]) -> Iterator[int]:
    """Short lines go with their neighbours. A repeat of one line costs less than the mark of a gap."""
    for known, group in groupby(places, lambda n: bare[n] in held or len(bare[n]) < SHORTEST_LINE):
        run = list(group)
        if not known or sum(len(bare[n]) >= SHORTEST_LINE for n in run) < 2:
            yield from run
        else:
            yield from (n for n in run if _ARGUMENT.fullmatch(bare[n]))


def _with_gaps(lines: list[str], places: Sequence[int]) -> Iterator[str]:
    for before, n in zip([-1, *places], [*places, len(lines)], strict=True):
        yield from [GAP] * (n > before + 1) + lines[n : n + 1]


def _written(old: list[_Text], chosen: dict[int, list[int]], dropped: DroppedTranscript) -> Summary:
    """A quoted result always follows the start of its call, which says what it is."""
    answered = {text.call for text in old if text.passage in chosen}
    blocks, quotes = [], []
    for text in sorted((text for text in old if text.call in answered), key=lambda text: text.call):
        if text.passage in chosen:
            places = sorted({*chosen[text.passage], *_label(text)})
            blocks.append(
                f"{'call' if text.is_call else 'tool'}: " + "\n".join(_with_gaps(text.content.lines, places))
            )
            quotes += [(text.passage, span) for span in _spans(text, places, dropped.texts[text.passage])]
        elif text.is_call:
            blocks.append("call: " + "\n".join(_with_gaps(text.content.lines, _label(text))))
    return Summary("\n".join([WORKING_SET_HEADING, *blocks]) if blocks else "", dropped.in_messages(quotes))


def _label(text: _Text) -> list[int]:
    """A call's name, and its first argument where that is short."""
    return (
        [n for n, line in enumerate(text.content.lines[:2]) if len(line) <= LONGEST_LABEL]
        if text.is_call
        else []
    )


def _spans(text: _Text, places: list[int], original: str) -> Iterator[tuple[int, int]]:
    """Where the quoted lines stand in the message. A line that JSON escapes is not found, and not shown."""
    if len(places) == len(text.content.lines):
        yield 0, len(original)
        return
    done = 0
    for n in places:
        if text.content.lines[n] and (start := original.find(text.content.lines[n], done)) >= 0:
            yield start, (done := start + len(text.content.lines[n]))
