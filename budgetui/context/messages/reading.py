"""Finding the format of a request, and reading it into the internal form."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from budgetui.catalog.tokenizers import tokenizer_for
from budgetui.context.errors import EXPECTED, AllocationError
from budgetui.context.messages.anthropic import Anthropic
from budgetui.context.messages.chat_format import ChatFormat, blocks_of, is_bare
from budgetui.context.messages.converse import Converse
from budgetui.context.messages.form import Message, Tools
from budgetui.context.messages.gemini import Gemini
from budgetui.context.messages.langchain import LangChain
from budgetui.context.messages.openai_chat import OpenAIChat
from budgetui.context.messages.openai_responses import OpenAIResponses
from budgetui.context.messages.pydantic_ai import PydanticAI
from budgetui.context.messages.recent import BATCH, Entries, RecentChat, keep, pack, recalled
from budgetui.context.messages.values import plain
from budgetui.context.messages.vercel_ai import VercelAI
from budgetui.context.progress import Progress, shared_length

# The first to recognise any one message reads them all, and refuses those of another format.
OBJECT_FORMATS = (LangChain, PydanticAI)
JSON_FORMATS = (Gemini, Converse, VercelAI, OpenAIResponses, OpenAIChat, Anthropic)


class Prompt(NamedTuple):
    chat_format: ChatFormat
    messages: list[Message]
    system: Message | None
    tools: Tools
    progress: Progress


def read(
    messages: object, system: object = None, tools: object = (), model: str = "", *, remember: bool = False
) -> Prompt:
    """Raises `AllocationError`, which names the place, for anything that is not understood.

    `remember` keeps a long chat in memory, and reads only what is new in one that was kept.
    """
    given = _listed(messages, "messages")
    objects = [entry for entry in given if type(entry) is not dict]
    if kind := _recognised(OBJECT_FORMATS, objects):
        chat_format, definitions = _format_and_tools(kind, model, tools)
        return Prompt(
            chat_format, chat_format.read(given), chat_format.read_system(system), definitions, Progress()
        )

    packed = pack(given) if remember else []
    last = recalled(model, packed)
    same = last.batches[: shared_length(packed, last.packed)] if last else []
    batches = same + [_batch(given, start) for start in range(len(same) * BATCH, len(given), BATCH)]
    kind = _json_format(batches, system, tokenizer_for(model).is_claude)
    chat_format, definitions = _format_and_tools(kind, model, tools)
    listed = last.messages_of(len(same), chat_format) if last else []
    first, chat_format = (len(same), last.chat_format) if last and listed else (0, chat_format)
    unread = [entry for batch in batches[first:] for entry in batch.entries]
    listed += chat_format.read_each(unread, first * BATCH, len(listed))
    progress = last.progress if last else Progress(keeps=len(given) >= BATCH)
    keep(model, RecentChat(packed, batches, chat_format, listed, progress))
    return Prompt(
        chat_format, chat_format.as_a_whole(listed), chat_format.read_system(system), definitions, progress
    )


def _format_and_tools(kind: type[ChatFormat], model: str, tools: object) -> tuple[ChatFormat, Tools]:
    chat_format = kind(model, tokenizer_for(model).is_claude or kind is Anthropic)
    return chat_format, chat_format.read_tools(_listed(chat_format.listed_tools(tools), "tools"))


def _listed(given: object, field: str) -> list[Any]:
    if given is None:
        return []
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise AllocationError(field, EXPECTED["array"]())
    return list(given)


def _batch(given: list[Any], start: int) -> Entries:
    entries = [
        dict(entry) if is_bare(entry) else plain(entry, f"messages[{n}]")
        for n, entry in enumerate(given[start : start + BATCH], start)
    ]
    return Entries(entries, {_outline(entry): entry for entry in entries})


def _outline(message: Any) -> object:
    """The keys and types by which a format is recognised. A long chat has only a few different ones."""
    if type(message) is not dict:
        return None
    if is_bare(message):
        return str(message.get("role"))
    blocks = [(*block, str(block.get("type"))) for block in blocks_of(message)]
    return *message, str(message.get("role")), str(message.get("type")), *blocks


def _recognised(formats: Iterable[type[ChatFormat]], messages: list[Any]) -> type[ChatFormat] | None:
    return next((chat_format for chat_format in formats if any(map(chat_format.recognises, messages))), None)


def _json_format(batches: list[Entries], system: object, for_claude: bool) -> type[ChatFormat]:
    """Messages of mere text read alike at OpenAI and Anthropic. They differ in where system text goes."""
    messages = list({outline: its for batch in batches for outline, its in batch.examples.items()}.values())
    telling = [message for message in messages if not is_bare(message)]
    if not messages and isinstance(system, dict | list):
        telling = [system if isinstance(system, dict) else {"content": system}]
    chat_format = _recognised(JSON_FORMATS, telling)
    if chat_format not in (None, Anthropic):
        return chat_format or OpenAIChat
    roles = [message.get("role") for message in messages if isinstance(message, dict)]
    if any(role in roles for role in ("developer", "tool", "function")):
        return OpenAIChat
    return chat_format or (Anthropic if for_claude and roles[:1] != ["system"] else OpenAIChat)
