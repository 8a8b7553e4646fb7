"""A call as a framework tells it, for providers whose own reply cannot be overheard."""

from collections.abc import Mapping
from typing import Any

from budgetui.client.wire import place_of
from budgetui.readers.replies import Line, read_body


def langchain_facts(message: Any) -> Line:
    about, counts = message.response_metadata, message.usage_metadata or {}
    sent, received = counts.get("input_token_details", {}), counts.get("output_token_details", {})

    def total(details: Mapping[str, int], ending: str) -> int:
        # The key begins with the service tier, where there is one: priority_cache_read.
        return sum(count or 0 for key, count in details.items() if key.endswith(ending))

    long_writes = total(sent, "ephemeral_1h_input_tokens")
    usage = _inclusive_usage(
        counts.get("input_tokens", 0),
        counts.get("output_tokens", 0),
        cache_read=total(sent, "cache_read"),
        cache_write=total(sent, "cache_creation") or total(sent, "ephemeral_5m_input_tokens") + long_writes,
        cache_write_1h=long_writes,
        input_audio=total(sent, "audio"),
        output_audio=total(received, "audio"),
        reasoning=total(received, "reasoning"),
    )
    made_up = (message.id or "").startswith(("lc_", "run-"))
    body = {
        "id": about.get("id") or (None if made_up else message.id),
        "model": about.get("model_name") or about.get("model"),
        "usage": about.get("token_usage") or about.get("usage") or usage,
    }
    # "openai" and "anthropic" name a wire format here, which other sellers speak too.
    provider = about.get("model_provider")
    return read_body({**about, **body}) | {
        "provider": None if provider in ("openai", "anthropic") else provider
    }


def pydantic_ai_facts(response: Any) -> Line:
    counts = response.usage
    usage = _inclusive_usage(
        counts.input_tokens,
        counts.output_tokens,
        cache_read=counts.cache_read_tokens,
        cache_write=counts.cache_write_tokens,
        cache_write_1h=counts.cache_write_1h_tokens,
        input_audio=counts.input_audio_tokens,
        output_audio=counts.output_audio_tokens,
        reasoning=counts.output_reasoning_tokens,
        web_searches=getattr(counts, "web_searches", 0),
    )
    body = {
        "id": response.provider_response_id,
        "model": response.model_name,
        "usage": usage,
        "service_tier": (response.provider_details or {}).get("service_tier"),
    }
    return read_body(body) | place_of(response.provider_url)


def _inclusive_usage(
    sent: int,
    received: int,
    *,
    cache_read: int = 0,
    cache_write: int = 0,
    cache_write_1h: int = 0,
    input_audio: int = 0,
    output_audio: int = 0,
    reasoning: int = 0,
    web_searches: int = 0,
) -> dict[str, Any] | None:
    """OpenAI's format, with LiteLLM's additions: each count includes those that detail it."""
    if not (sent or received):
        return None
    lifetimes = {
        "ephemeral_5m_input_tokens": cache_write - cache_write_1h,
        "ephemeral_1h_input_tokens": cache_write_1h,
    }
    prompt = {
        "cached_tokens": cache_read,
        "cache_write_tokens": cache_write,
        "cache_creation_token_details": lifetimes if cache_write_1h else None,
        "audio_tokens": input_audio,
        "web_search_requests": web_searches,
    }
    completion = {"reasoning_tokens": reasoning, "audio_tokens": output_audio}
    return {
        "prompt_tokens": sent,
        "completion_tokens": received,
        "prompt_tokens_details": {key: count for key, count in prompt.items() if count},
        "completion_tokens_details": {key: count for key, count in completion.items() if count},
    }
