"""What one span's attributes say about a call, in each of the conventions that libraries follow."""

from contextlib import suppress
from typing import Any

from budgetui.catalog.providers import seller_at
from budgetui.catalog.spelling import parse
from budgetui.ledger.record import SPAN, Extra, Record, Usage
from budgetui.readers import fields
from budgetui.readers.counting import from_inclusive, service_tier
from budgetui.readers.fields import Count, Json
from budgetui.readers.formats import anthropic, openai
from budgetui.readers.problems import Rejected
from budgetui.readers.unknown import holds_token_counts


def _usage_keys(*names: str) -> tuple[str, ...]:
    return tuple(f"gen_ai.usage.{name}" for name in names)


# OpenTelemetry's own names for each count, the current one first.
_INPUT = _usage_keys("input_tokens", "prompt_tokens")
_OUTPUT = _usage_keys("output_tokens", "completion_tokens")
_READ = _usage_keys(
    "cache_read.input_tokens", "cache_read_input_tokens", "input_tokens.cached", "details.cache_read_tokens"
)
_WRITTEN = _usage_keys(
    "cache_creation.input_tokens",
    "cache_write.input_tokens",
    "cache_creation_input_tokens",
    "details.cache_write_tokens",
)
_REASONING = _usage_keys("reasoning.output_tokens", "reasoning_tokens")
_TIER = ("openai.response.service_tier", "gen_ai.openai.response.service_tier")
_PROVIDER = ("gen_ai.provider.name", "gen_ai.system")

# With those of OpenInference (`llm.`), Vercel's AI SDK (`ai.`), Strands, pydantic-ai and Anthropic's SDK.
_COUNTS = {
    "prompt": (
        *_INPUT,
        "llm.token_count.prompt",
        "ai.usage.inputTokens",
        "ai.usage.promptTokens",
        "ai.usage.tokens",
    ),
    "reply": (*_OUTPUT, "llm.token_count.completion", "ai.usage.outputTokens", "ai.usage.completionTokens"),
    "total": (
        "gen_ai.usage.total_tokens",
        "llm.token_count.total",
        "llm.usage.total_tokens",
        "ai.usage.totalTokens",
    ),
    "read": (
        *_READ,
        "llm.token_count.prompt_details.cache_read",
        "ai.usage.inputTokenDetails.cacheReadTokens",
        "ai.usage.cachedInputTokens",
    ),
    "written": (
        *_WRITTEN,
        "gen_ai.usage.cache_write_input_tokens",
        "llm.token_count.prompt_details.cache_write",
        "ai.usage.inputTokenDetails.cacheWriteTokens",
    ),
    "written_1h": ("anthropic.usage.cache_creation.ephemeral_1h_input_tokens",),
    "audio_in": (
        "llm.token_count.prompt_details.audio",
        *_usage_keys("details.input_audio_tokens", "audio.input_tokens"),
    ),
    "audio_read": _usage_keys("details.cache_audio_read_tokens", "audio.cache_read.input_tokens"),
    "audio_out": (
        "llm.token_count.completion_details.audio",
        *_usage_keys("details.output_audio_tokens", "audio.output_tokens"),
    ),
    "image_out": _usage_keys("image.output_tokens"),
    "web_searches": _usage_keys("details.web_search_requests", "server_tool_use.web_search_requests"),
    "reasoning": (
        *_REASONING,
        *_usage_keys("details.reasoning_tokens", "details.thoughts_tokens"),
        "llm.token_count.completion_details.reasoning",
        "ai.usage.outputTokenDetails.reasoningTokens",
        "ai.usage.reasoningTokens",
        "codex.usage.reasoning_output_tokens",
    ),
    "compacted": ("anthropic.usage.compaction.input_tokens",),
    "compaction": ("anthropic.usage.compaction.output_tokens",),
}
# For each key, its count and how far it is preferred to that count's other keys.
_COUNT_OF = {key: (name, -keys.index(key)) for name, keys in _COUNTS.items() for key in keys}
_PARTS = ("read", "written", "written_1h", "audio_in", "audio_read", "audio_out", "image_out", "web_searches")
_COSTS = ("operation.cost", "gen_ai.usage.cost", "llm.cost.total", "gen_ai.cost.total_cost")
_SUMMING_OPERATIONS = ("invoke_agent", "invoke_workflow")
_CODEX_TURN = "codex.turn.token_usage.input_tokens"
# These name the library that made the call, and not who sold it.
_LIBRARIES = (
    "strands-agents",
    "langchain",
    "gcp.vertex.agent",
    "crewai",
    "litellm",
    "llama_index",
    "gateway",
)


def adds_up_others(found: Json) -> bool:
    """Whether the span's usage is the sum of the calls inside it."""
    kind = found.get("openinference.span.kind", "LLM")
    summing = found.get("gen_ai.operation.name") in _SUMMING_OPERATIONS or _CODEX_TURN in found
    return summing or kind not in ("LLM", "EMBEDDING")


def repeats_others(found: Json) -> bool:
    """Vercel's `ai.generateText` repeats its `ai.generateText.doGenerate`s, at times in another trace."""
    operation = found.get("ai.operationId")
    return isinstance(operation, str) and ".do" not in operation


def holds_unknown_counts(found: Json) -> bool:
    """For a span that gave no usage: whether it seems to count a call's tokens all the same."""
    return not (adds_up_others(found) or repeats_others(found)) and holds_token_counts(found)


def standard_record(found: Json, start: Any) -> Record | None:
    """What OpenTelemetry's own names give. It identifies a span that has no id, and so can never change."""
    prompt, reply = _count(found, _INPUT), _count(found, _OUTPUT)
    response_id = fields.text("gen_ai.response.id", _text(found, "gen_ai.response.id"))
    if not (prompt or reply or response_id):
        return None
    record = Record(
        id=response_id,
        at=fields.time("startTimeUnixNano", start),
        requested=_name(found, "gen_ai.request.model"),
        served=_name(found, "gen_ai.response.model"),
        provider=(_name(found, *_PROVIDER) or "").lower(),
        service_tier=service_tier(_text(found, *_TIER)),
        usage_unknown=prompt is None and reply is None,
    )
    read, written = _count(found, _READ), _count(found, _WRITTEN)
    record.cache_unknown = read is None and written is None and not record.usage_unknown
    prompt, read, written = prompt or 0, read or 0, written or 0
    record.usage = from_inclusive(
        prompt + (read + written) * (read > prompt), reply or 0, read=read, written=written
    )
    record.reasoning = min(_count(found, _REASONING) or 0, reply or 0)
    return record


def full_record(found: Json, start: Any, standard: Record | None) -> Record | None:
    """All that the attributes give, added to the standard record where there is one."""
    keys = sorted(found.keys() & _COUNT_OF.keys(), key=_COUNT_OF.__getitem__)
    counts = {_COUNT_OF[key][0]: _as_count(key, found[key]) for key in keys}
    if standard is None and (repeats_others(found) or not (counts.get("prompt") or counts.get("reply"))):
        return None
    record = standard or Record(at=fields.time("startTimeUnixNano", start))
    _apply_names(record, found)
    if "prompt" in counts or "reply" in counts:
        _apply_counts(record, counts)
    _apply_terms(record, found)
    reply = _logged_reply(found)
    if reply and not reply.usage_unknown and reply.usage.prompt_tokens >= record.usage.prompt_tokens:
        for name in ("usage", "extras", "fast", "unbilled", "fallback", "cache_unknown", "usage_unknown"):
            setattr(record, name, getattr(reply, name))
    if reply:
        record.service_tier = reply.service_tier or record.service_tier
        record.region = reply.region or record.region
    if standard is None:
        record.id = reply.id if reply and reply.id else fields.text("id", _text(found, "ai.response.id"))
    if record.id is None and str(found.get("output.value"))[:20].startswith('{"generations"'):
        # LangChain's span and the SDK's own often lie in different traces.
        record.seen_in, record.aliases = SPAN, _generation_ids(fields.json_object(found["output.value"]))
    return record


def _generation_ids(result: Json) -> tuple[str, ...]:
    """The provider's id of the reply, wherever this kind of chat model keeps it."""
    match result:
        case {"generations": [[{"message": {"kwargs": dict() as message}}, *_], *_]}:
            named = (fields.text_at(message, "response_metadata", "id"), fields.text_at(message, "id"))
            ids = (name for name in named if name and not name.startswith(("lc_run", "run-")))
            return tuple(filter(None, [fields.text("id", next(ids, None))]))
    return ()


def _apply_names(record: Record, found: Json) -> None:
    asked = fields.text_at(fields.json_object(found.get("llm.invocation_parameters")), "model")
    record.requested = (
        record.requested
        or _name(found, "gen_ai.request.model", "llm.request.model_name", "ai.model.id")
        or fields.name("llm.invocation_parameters", asked)
    )
    served = ("llm.response.model_name", "llm.model_name", "embedding.model_name", "ai.response.model")
    record.served = record.served or _name(found, "gen_ai.response.model", *served)
    named = record.provider or (
        _name(found, *_PROVIDER, "llm.provider", "llm.system", "ai.model.provider") or ""
    )
    if "ai.operationId" in found and "vertex" not in named:
        named = named.partition(".")[0]  # `groq.chat`
    seller, record.region = seller_at(_text(found, "server.address") or "")
    record.provider = seller or ("" if named.lower() in _LIBRARIES else named.lower())


def _apply_counts(record: Record, counts: dict[str, int]) -> None:
    prompt, reply, reasoning = (counts.get(name, 0) for name in ("prompt", "reply", "reasoning"))
    read, written = counts.get("read", 0), counts.get("written", 0)
    beyond = counts.get("total", 0) - prompt - reply
    # Some senders pass on Anthropic's and Bedrock's count, which leaves the cache out.
    if max(read, written) > prompt or (0 < read + written <= beyond != reasoning):
        prompt, beyond = prompt + read + written, beyond - read - written
    # Gemini and Grok bill reasoning, but some senders show it only in the total.
    if beyond > 0 and (beyond == reasoning or parse(record.model).maker in ("google", "x-ai")):
        reply += beyond
    record.usage = from_inclusive(prompt, reply, **{name: counts[name] for name in _PARTS if name in counts})
    record.usage_unknown, record.cache_unknown = False, "read" not in counts and "written" not in counts
    record.reasoning = min(reasoning, reply)
    if "compacted" in counts:
        record.extras = (Extra("compaction", None, Usage(counts["compacted"], counts.get("compaction", 0))),)


def _apply_terms(record: Record, found: Json) -> None:
    record.service_tier = service_tier(_text(found, *_TIER, "anthropic.response.service_tier"))
    record.logged_cost = next((fields.dollars(found[key]) for key in _COSTS if key in found), None) or None
    if found.get("anthropic.message.stop_reason") == "refusal":
        anthropic.apply_refusal(record, _text(found, "anthropic.message.stop_details.category"))


def _logged_reply(found: Json) -> Record | None:
    """The provider's own reply or usage, where the span carries it. One that is faulty is skipped."""
    with suppress(Rejected):
        if "llm.token_count.prompt" in found and (body := fields.json_object(found.get("output.value"))):
            if openai.is_body(body):
                return next(iter(openai.read_body(body | {"created": None, "created_at": None})), None)
            return anthropic.read_message(body)[0] if anthropic.is_message(body) else None
        if metadata := fields.json_object(found.get("ai.response.providerMetadata")):
            record = Record(service_tier=service_tier(fields.text_at(metadata, "openai", "serviceTier")))
            if usage := fields.json_object(metadata.get("anthropic")).get("usage"):
                anthropic.apply_usage(record, fields.parse(usage, anthropic.MessageUsage), ())
            else:
                record.usage_unknown = True
            return record
    return None


def _text(found: Json, *keys: str) -> str | None:
    for key in keys:
        if (value := found.get(key)) is not None:
            return value if type(value) is str else fields.parse(value, str, key)
    return None


def _name(found: Json, *keys: str) -> str | None:
    return fields.name(keys[0], _text(found, *keys))


def _count(found: Json, keys: tuple[str, ...]) -> int | None:
    for key in keys:
        if key in found:
            return _as_count(key, found[key])
    return None


def _as_count(key: str, value: Any) -> int:
    # OTLP JSON writes whole numbers as text.
    if type(value) is str and len(value) <= 12 and value.isascii() and value.isdecimal():
        return int(value)
    count: int = fields.parse(value, Count, key)
    return count
