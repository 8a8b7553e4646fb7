"""Making a sample's settings suit the model that it is now for, and saying what was changed."""

import re
from collections.abc import Iterator

from budgetui.catalog.spelling import parse
from budgetui.catalog.tokenizers import CLAUDE_4_7, tokenizer_for
from budgetui.context.allocation import Json
from budgetui.context.messages.chat_format import is_bare
from budgetui.phrases import Phrase, sentence

REPLY_TOKENS = 4096

LIMIT_ADDED = sentence("body.limit_added", "Claude requires max_tokens, so %(tokens)s was added.")
LIMIT_RENAMED = sentence(
    "body.limit_renamed", "%(model)s refuses max_tokens, so it became max_completion_tokens."
)
SAMPLING_REMOVED = sentence(
    "body.sampling_removed", "%(model)s refuses these, so they were left out: %(keys)s."
)
SYSTEM_MOVED = sentence(
    "body.system_moved", "Claude takes its instructions as system, so they were moved there."
)
NOT_ANTHROPICS = sentence(
    "body.not_anthropics",
    "The messages are in OpenAI’s format, which a gateway takes for Claude but Anthropic’s API refuses.",
)

_SAMPLING = {"temperature": 1, "top_p": 1, "top_k": None, "frequency_penalty": 0, "presence_penalty": 0}
_INSTRUCTING = ("system", "developer")


def suit(body: Json) -> list[Phrase]:
    """Changes a finished body in place. Converse keeps its settings apart, and is left as it is."""
    model = body.get("model", "")
    if parse(model).maker == "anthropic":
        return list(_for_claude(body, model))
    return (
        list(_for_reasoning(body, model)) if re.match(r"o\d|gpt-[5-9](?!.*chat)", parse(model).model) else []
    )


def _for_claude(body: Json, model: str) -> Iterator[Phrase]:
    chat = body.get("messages", [])
    if any(message.get("role") == "tool" or "tool_calls" in message for message in chat):
        yield NOT_ANTHROPICS()
    elif chat and chat[0].get("role") in _INSTRUCTING and "system" not in body:
        top = next((n for n, m in enumerate(chat) if m.get("role") not in _INSTRUCTING), len(chat))
        if all(map(is_bare, chat[:top])):
            body |= {"system": "\n\n".join(m["content"] for m in chat[:top]), "messages": chat[top:]}
        yield SYSTEM_MOVED() if "system" in body else NOT_ANTHROPICS()
    if "max_tokens" not in body:
        body["max_tokens"] = body.pop("max_completion_tokens", REPLY_TOKENS)
        yield LIMIT_ADDED(tokens=body["max_tokens"])
    if tokenizer_for(model) is CLAUDE_4_7:
        yield from _without_sampling(body, model)


def _for_reasoning(body: Json, model: str) -> Iterator[Phrase]:
    if "max_tokens" in body and "messages" in body:
        body.setdefault("max_completion_tokens", body.pop("max_tokens"))
        yield LIMIT_RENAMED(model=model)
    reasoning = body.get("reasoning")
    effort = reasoning.get("effort") if isinstance(reasoning, dict) else body.get("reasoning_effort")
    # From GPT-5.1 to 5.4, reasoning is off unless it is asked for. While it is off, they may be set.
    off_by_default = re.match(r"gpt-5\.[1-4](?!.*(codex|pro))", parse(model).model)
    if effort != "none" and (effort or not off_by_default):
        yield from _without_sampling(body, model)


def _without_sampling(body: Json, model: str) -> Iterator[Phrase]:
    if refused := [key for key, default in _SAMPLING.items() if body.get(key, default) != default]:
        for key in refused:
            del body[key]
        yield SAMPLING_REMOVED(model=model, keys=", ".join(refused))
