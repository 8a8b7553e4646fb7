"""A request body as a provider takes it: the keys that the allocator reads, and putting them back."""

from collections.abc import Iterator

from budgetui.catalog.spelling import parse
from budgetui.context.allocation import Allocation, Json
from budgetui.context.errors import AllocationError
from budgetui.context.messages.chat_format import is_bare
from budgetui.phrases import sentence

DEFAULT_MODEL = "gpt-4o"

# What the providers call each part of a request.
_KEYS = {
    "model": ("model", "modelId"),
    "messages": ("messages", "input", "contents"),
    "system": ("system", "instructions", "systemInstruction", "system_instruction"),
    "tools": ("tools",),
    "items": ("items",),
    "window": ("window",),
}
# Ours, or a file's. No provider takes them.
_NOT_SENT = (
    "items",
    "documents",
    "question",
    "window",
    "profile",
    "remaining_budget",
    "must_survive",
    "usage",
    "id",
    "source",
)

_SETTINGS = ("toolConfig", "response_format", "text", "output_config", "generationConfig", "safetySettings")
LONGEST_SETTING = 400
_OWN_API = ("anthropic", "google")
_COMMON_SETTINGS = ("max_tokens", "max_completion_tokens", "temperature", "top_p", "stream")

BAD_DOCUMENT = sentence(
    "body.document", 'Expected text, or an object such as {"title": "Returns", "text": "…"}.'
)


def request_in(body: Json) -> Json:
    """The keys that `allocate` takes. `documents` become retrieval items."""
    request = {"model": DEFAULT_MODEL} | {part: body[key] for part, key in _keys_in(body).items()}
    if isinstance(request.get("messages"), str):
        request["messages"] = [{"role": "user", "content": request["messages"]}]
    elif "messages" not in request and isinstance(body.get("question"), str):
        request["messages"] = [{"role": "user", "content": body["question"]}]
    if isinstance(config := body.get("toolConfig"), dict) and "tools" in config:
        request["tools"] = config["tools"]
    if body.get("documents") and isinstance(items := request.get("items", []), list):
        request["items"] = [*items, *_items(body["documents"])]
    return request


def finished(body: Json, model: str, allocation: Allocation) -> Json:
    """The body to send: the allocation, with every other setting as it was given."""
    keys = {"model": "model", "messages": "messages", "system": "system"} | _keys_in(body)
    fitted = {keys["model"]: model, keys["system"]: allocation.system, keys["messages"]: allocation.messages}
    return {
        key: value for key, value in (body | fitted).items() if key not in _NOT_SENT and value is not None
    }


def format_differs(model: str, other: str) -> bool:
    """Anthropic and Google have their own APIs. The other makers take OpenAI's."""
    return len({maker if (maker := parse(name).maker) in _OWN_API else "" for name in (model, other)}) > 1


def for_another_provider(body: Json) -> Json | None:
    """A chat of mere text, with its instructions first and only the common settings. None for any other."""
    request = request_in(body)
    maker = parse(request["model"]).maker
    chat = [{"role": "system", "content": request["system"]}] if request.get("system") else []
    chat += request.get("messages", [])
    if maker == "google" or request.get("tools") or not all(map(is_bare, chat)):
        return None
    kept = {"model": request["model"]} | {key: body[key] for key in _COMMON_SETTINGS if key in body}
    return kept | {"messages": chat}


def uncounted_in(body: Json) -> list[str]:
    """Other keys with so much text that it is probably meant for the prompt."""
    known = {*_keys_in(body).values(), *_NOT_SENT, *_SETTINGS}
    return [key for key, value in body.items() if key not in known and len(str(value)) > LONGEST_SETTING]


def _keys_in(body: Json) -> dict[str, str]:
    return {part: key for part, keys in _KEYS.items() for key in reversed(keys) if body.get(key) is not None}


def _items(documents: object) -> Iterator[Json]:
    for n, document in enumerate(documents if isinstance(documents, list) else [documents]):
        given = document if isinstance(document, dict) else {"text": document}
        # Cohere nests a document's fields under `data`, and LangChain its title under `metadata`.
        for nested in (given.get("data"), given.get("metadata")):
            given = nested | given if isinstance(nested, dict) else given
        texts = (given.get(key) for key in ("text", "page_content", "content", "snippet", "data"))
        if (text := next((text for text in texts if isinstance(text, str)), None)) is None:
            raise AllocationError(f"documents[{n}]", BAD_DOCUMENT())
        about = {key: given[key] for key in ("title", "score") if given.get(key) is not None}
        yield {"id": f"document-{n + 1}", "slot": "retrieval", **about, "text": text}
