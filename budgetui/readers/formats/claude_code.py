"""Claude Code's transcripts."""

import json
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from budgetui.ledger.identity import is_unique, seal
from budgetui.ledger.record import NO_USAGE, OWN_FILE, Record, session_total
from budgetui.readers import fields
from budgetui.readers.conversations import CUT, change_for, place
from budgetui.readers.fields import Json
from budgetui.readers.formats import anthropic
from budgetui.readers.formats.claude_totals import SYNTHETIC, running_totals
from budgetui.readers.owners import project_tags
from budgetui.readers.problems import MISSING, Rejected
from budgetui.readers.unknown import holds_usage

BOUNDARY = "compact_boundary"
_COST_STATE = "cost-state"
_API_ID_LENGTH = 28  # A shorter id may be reused by another call.
_TYPES = ("assistant", "user", "summary", "file-history-snapshot")
_TRANSCRIPT_KEYS = ("sessionId", "parentUuid")
# These hold no call, and any usage in them repeats another line's. A line of another type must hold none.
_NO_CALLS = frozenset(_TYPES).union(
    ("system", "progress", "attachment", "queue-operation", "stream_event", "result", "last-prompt", "mode"),
    ("api-request", "api-request-blob", "api-request-route", "api-request-shape", "atis-latch", _COST_STATE),
    ("custom-title", "ai-title", "content-replacement", "attribution-snapshot", "permission-mode"),
)


class Turn(Struct, gc=False):
    type: str
    message: anthropic.Reply | None = None
    timestamp: Any = None
    requested_model: str | None = field(default=None, name="requestedModel")
    transcript_session: str | None = field(default=None, name="sessionId")
    session_id: str | None = None
    parent_tool_use_id: str | None = None
    agent_id: Any = field(default=None, name="agentId")
    is_sidechain: Any = field(default=None, name="isSidechain")
    subtype: Any = None
    request_id: Any = field(default=None, name="requestId")
    run_request_id: Any = field(default=None, name="request_id")
    copied_from: Any = field(default=None, name="requestSessionId")
    by_model: Any = field(default=None, name="modelUsage")
    start_time: Any = field(default=None, name="startTime")
    cwd: Any = None
    # A line of another log, too, may have a type and a session.
    model: Any = None
    served_model: str | None = None
    served: str | None = field(default=None, name="servedModel")

    @property
    def agent(self) -> tuple[str | None, Any]:
        """The session, and the subagent in it. Early versions gave a subagent no id."""
        subagent = self.agent_id or self.parent_tool_use_id or (self.is_sidechain is True and "sidechain")
        return self.parent or self.transcript_session or self.session_id, subagent or None

    @property
    def parent(self) -> str | None:
        """The session that made the call, where a fork has copied its line."""
        is_copy = self.copied_from and self.copied_from != self.transcript_session
        return fields.text_at(self.copied_from) if is_copy else None

    def totals(self) -> list[Record]:
        return running_totals(self.transcript_session, self.start_time, self.by_model)


class _Typed(Struct, gc=False):
    type: str


_decode_turns = msgspec.json.Decoder(Turn).decode_lines


def is_transcript_line(document: Json) -> bool:
    kind = document.get("type")
    if not isinstance(kind, str) or "session_id" in document:
        return False
    return kind in _TYPES or (any(key in document for key in _TRANSCRIPT_KEYS) and not is_stranger(document))


def is_stranger(document: Json) -> bool:
    """Other logs have a type and a session too, and must not be skipped as one of these lines."""
    return document["type"] not in _NO_CALLS and not is_reply(document) and holds_usage(document)


class Compaction:
    """The first reply after a `compact_boundary` line answers a prompt that was cut."""

    def __init__(self) -> None:
        self.pending: tuple[str | None, Any] | None = None

    def note(self, turn: Turn) -> None:
        self.pending = turn.agent

    def precedes(self, reply: Turn) -> bool:
        if self.pending is None or (reply.message and reply.message.model == SYNTHETIC):
            return False
        cut, self.pending = self.pending, None
        return cut == reply.agent


def read_transcript_line(compaction: Compaction, document: Json) -> list[Record]:
    if document.get("subtype") == BOUNDARY:
        compaction.note(fields.parse(document, Turn))
    if document["type"] == _COST_STATE:
        return fields.parse(document, Turn).totals()
    if not is_reply(document):
        return []
    turn = fields.parse(document, Turn)
    return calls_of(turn, compaction.precedes(turn))


def is_reply(document: Json) -> bool:
    message = document.get("message")
    return document["type"] == "assistant" or (isinstance(message, dict) and message.get("usage") is not None)


def read_clean_transcript_lines(data: bytes) -> tuple[list[Record], int, list[int]]:
    """Many lines at once, skipping their text undecoded. A reply's blocks are merged here."""
    turns = _decode_turns(data)
    replies: list[Turn] = []
    blocks: list[int] = []
    cuts: list[bool] = []
    compaction = Compaction()
    for turn in turns:
        foreign = turn.session_id is not None or turn.model or turn.served or turn.served_model
        if foreign or not (turn.transcript_session or turn.type in _TYPES):
            raise ValueError("A line is of another format.")
        if turn.type not in ("assistant", _COST_STATE) and not (turn.message and turn.message.usage):
            if turn.subtype == BOUNDARY:
                compaction.note(turn)
            continue
        if replies and not compaction.pending and _absorbs(replies[-1], turn):
            blocks[-1] += 1
        else:
            replies.append(turn)
            blocks.append(1)
            cuts.append(turn.type != _COST_STATE and compaction.precedes(turn))
    if compaction.pending:
        raise ValueError("The next reply depends on these lines.")
    if unusual := {turn.type for turn in turns} - _NO_CALLS:
        _check_unusual(data, unusual)
    records, skipped, times = [], len(turns), []
    for reply, count, cut in zip(replies, blocks, cuts, strict=True):
        found = reply.totals() if reply.type == _COST_STATE else calls_of(reply, cut)
        for record in found:
            records.append(record)
            times.append(count)
        skipped -= count if found else 0
    return records, skipped, times


def _check_unusual(data: bytes, types: set[str]) -> None:
    for line in data.splitlines():
        if (
            line.strip()
            and msgspec.json.decode(line, type=_Typed).type in types
            and is_stranger(json.loads(line))
        ):
            raise ValueError("A line is of another format.")


def _absorbs(reply: Turn, later: Turn) -> bool:
    """Take the output of `later`, if it is another block of this reply and tells nothing else new."""
    one, two = reply.message, later.message
    if one is None or two is None or one.id != two.id:
        return False
    usage, grown = one.usage, two.usage
    if usage is None or grown is None or len((one.id or "").strip()) < _API_ID_LENGTH:
        return False
    output, usage.output_tokens = usage.output_tokens, grown.output_tokens
    if (
        output <= grown.output_tokens
        and usage == grown
        and one.model == two.model
        and one.stop_reason != "refusal" != two.stop_reason
        and one.diagnostics == two.diagnostics
        and reply.agent_id == later.agent_id
        and reply.request_id == later.request_id
        and reply.cwd == later.cwd
        and reply.requested_model == later.requested_model
        and reply.transcript_session == later.transcript_session
        and type(reply.timestamp) is type(later.timestamp) is str
        and reply.timestamp <= later.timestamp
        and len(usage.iterations or ()) < 2
    ):
        return True
    usage.output_tokens = output
    return False


def calls_of(turn: Turn, cut: bool, requested: str | None = None, folder: Any = None) -> list[Record]:
    if turn.message is None:
        raise Rejected("message", MISSING())
    if turn.message.model == SYNTHETIC:
        return []
    record = anthropic.record_of(
        turn.message, fields.name("requestedModel", turn.requested_model) or requested
    )
    record.at = fields.time("timestamp", turn.timestamp)
    record.session = fields.name("sessionId", turn.transcript_session or turn.session_id)
    seal(record)
    change = CUT if cut else change_for(turn.message.miss_reason) if turn.message.diagnostics else None
    record.tags, record.tag_ranks = _tags(turn.cwd or folder, *turn.agent, change)
    anthropic.name_reseller(record)
    record.seen_in = OWN_FILE
    request = turn.request_id or turn.run_request_id
    if (
        type(request) is str
        and is_unique(request)
        and len(request) < fields.MAX_NAME
        and request.isprintable()
    ):
        record.aliases = (request,)
    if not (turn.copied_from and record.session and (parent := fields.name("requestSessionId", turn.parent))):
        return [record]
    # A fork's running total goes on from its parent's, and an empty total says so.
    inherited = replace(session_total(record.session, record.model, NO_USAGE, record.at), aliases=(parent,))
    record.session = parent
    return [record, inherited]


def _tags(*about: Any) -> tuple[dict[str, str] | None, dict[str, int] | None]:
    try:
        return _shared_tags(*about)
    except TypeError:  # A value is a list or an object.
        return _shared_tags(*map(fields.text_at, about))


@lru_cache(maxsize=1024)
def _shared_tags(folder: Any, *placed: Any) -> tuple[dict[str, str] | None, dict[str, int] | None]:
    """A session's calls share these, which saves time and memory."""
    record = place(Record(tags=project_tags(folder)), *placed)
    return record.tags, record.tag_ranks
