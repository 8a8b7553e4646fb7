"""History as it is sent: the turns that the cuts kept, a summary of the rest, and what the search finds."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from budgetui.catalog.tokenizers import Tokenizer
from budgetui.context.history.cutting import Walk
from budgetui.context.history.repeats import without_stale_pointers
from budgetui.context.history.search import recall
from budgetui.context.history.summary import SHORTEST_SUMMARY, Summary, delegate, extract
from budgetui.context.history.transcript import DroppedTranscript
from budgetui.context.history.turns import Turns
from budgetui.context.history.working_set import working_set
from budgetui.context.messages.form import MESSAGE_FRAMING, Edit, Message
from budgetui.context.methods import MethodFailed, Summariser
from budgetui.context.profile import Profile
from budgetui.context.progress import Progress, shared_length
from budgetui.context.shortening import Shortener
from budgetui.phrases import Phrase, plural, sentence

NOTHING = Summary("", {})

KEYWORDS_ADDED = plural(
    "summariser.keywords_added",
    "The summariser left out %(count)s keyword, which was added after it.",
    "The summariser left out %(count)s keywords, which were added after it.",
)
CONNECTION_UNUSED = sentence(
    "summariser.connection_unused",
    "The connection '%(name)s' is not in use here, so the built-in summary ran.",
)


@dataclass(frozen=True)
class History:
    """Messages are keyed by their place in the chat. `messages` has the input too, not yet shortened."""

    messages: dict[int, Message]
    edits: dict[int, Edit]
    dropped: list[int]
    task: list[int]
    transcript: Callable[[], DroppedTranscript]
    summary: Summary
    working_set: Summary
    recalled: Summary
    warnings: list[Phrase]

    @property
    def notes(self) -> tuple[Summary, ...]:
        return self.summary, self.working_set, self.recalled


def fit_history(
    walk: Walk, profile: Profile, query: str, summariser: Summariser | None, progress: Progress
) -> History:
    turns, kept = walk.bounds.turns, walk.kept
    messages, edits = _kept_messages(walk)
    dropped = [i for n, turn in enumerate(turns.indexes[: kept.since]) if n not in kept.tokens for i in turn]
    task = [index for n in walk.bounds.task for index in turns.indexes[n] if index in messages]
    transcript = cache(partial(_transcript, turns, dropped, progress))
    quoted = _working_set(walk, messages, transcript)
    summary, warnings = _summary(
        transcript, kept.summary - MESSAGE_FRAMING, turns.tokenizer, profile, summariser, quoted.text
    )
    room = walk.bounds.search_room(walk.steps[-1], kept) - MESSAGE_FRAMING if dropped else 0
    recalled = (
        recall(transcript(), query, room, turns.tokenizer, profile.search_passages) if room > 0 else NOTHING
    )
    return History(messages, edits, dropped, task, transcript, summary, quoted, recalled, warnings)


class _Transcribed(NamedTuple):
    turns: Turns
    dropped: list[int]
    transcript: DroppedTranscript

    def shared_with(self, turns: Turns, dropped: list[int]) -> int:
        """How many messages they both drop first. A turn's role depends on the one after it."""
        ours, theirs = ((its.uses_tools, bool(its.outputs)) for its in (self.turns, turns))
        if ours != theirs or not (shared := turns.shared_with(self.turns)):
            return 0
        return min(shared_length(dropped, self.dropped), bisect_left(dropped, turns.indexes[shared - 1][0]))


def _transcript(turns: Turns, dropped: list[int], progress: Progress) -> DroppedTranscript:
    """Every request until the next cut drops the same, and a cut mostly adds to the end."""
    earlier, outputs = progress.last(_Transcribed), turns.output_messages
    shared = earlier.shared_with(turns, dropped) if earlier else 0
    if earlier and 0 < shared == len(dropped) == len(earlier.dropped):
        return earlier.transcript
    start = earlier.transcript.before(dropped[shared - 1] + 1) if earlier and shared else None
    # Mere talk is read in another way, which is quick.
    if start and "tool" in start.speakers:
        transcript = start.followed_by(_as_dropped(turns, dropped[shared:]), outputs)
    else:
        transcript = DroppedTranscript.of(_as_dropped(turns, dropped), dropped, outputs)
    return progress.keep(_Transcribed(turns, dropped, transcript)).transcript


def _as_dropped(turns: Turns, indexes: list[int]) -> dict[int, Message]:
    messages, may_point = turns.chat.messages, turns.uses_tools
    return {n: without_stale_pointers(messages[n]) if may_point else messages[n] for n in indexes}


def _kept_messages(walk: Walk) -> tuple[dict[int, Message], dict[int, Edit]]:
    turns, kept = walk.bounds.turns, walk.kept
    messages: dict[int, Message] = {}
    edits: dict[int, Edit] = {}
    for turn, tokens in kept.through(len(turns) - 1, turns).items():
        messages |= (own := turns.messages(turn, turn not in kept.without_thinking, kept.without_attachments))
        if turn in kept.shortened:
            shortener = Shortener(own, turns.tokenizer)
            edits |= (shortener.all_within if turn in walk.bounds.task else shortener.results_within)(tokens)
    messages |= {index: edit.message for index, edit in edits.items()}
    if walk.cuts:
        messages = {index: without_stale_pointers(message) for index, message in messages.items()}
    return messages, edits


def _working_set(
    walk: Walk, messages: dict[int, Message], dropped: Callable[[], DroppedTranscript]
) -> Summary:
    """It depends only on the turns up to the last cut, so it stays the same until the next."""
    turns, kept = walk.bounds.turns, walk.kept
    if not kept.working_set:
        return NOTHING
    at_the_cut = [index for index in messages if index < turns.end(kept.since - 1)]
    recent = DroppedTranscript.of(messages, at_the_cut, turns.output_messages)
    return working_set(dropped(), recent, kept.working_set - MESSAGE_FRAMING, turns.tokenizer)


def _summary(
    transcript: Callable[[], DroppedTranscript],
    tokens: int,
    tokenizer: Tokenizer,
    profile: Profile,
    summariser: Summariser | None,
    quoted: str,
) -> tuple[Summary, list[Phrase]]:
    if tokens < SHORTEST_SUMMARY or not transcript().texts:
        return NOTHING, []
    keep_keywords = profile.history_method == "keywords"
    warnings = [CONNECTION_UNUSED(name=name)] if (name := profile.summary_connection) else []
    if summariser:
        try:
            summary, missing = delegate(summariser, transcript(), tokens, tokenizer, keep_keywords)
        except MethodFailed as failure:
            warnings = [failure.warning]
        else:
            return summary, [KEYWORDS_ADDED(count=len(missing))] if missing else []
    return extract(transcript(), tokens, tokenizer, keep_keywords, quoted), warnings
