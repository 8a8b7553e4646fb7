"""What images and files cost. Providers charge for a PDF by its pages, whatever its size in bytes."""

import base64
import re
import struct
import zlib
from io import BytesIO
from threading import Lock

import imagesize
from cachetools import LRUCache, cached

from budgetui.catalog.attachments import IMAGE_TOKENS, image_tokens
from budgetui.context.messages.form import Attachment, Part
from budgetui.context.messages.values import Path
from budgetui.phrases import sentence

# A page goes as its text and as an image. Anthropic gives about 7,000 tokens for three pages.
PAGE_TOKENS = 2300
# For sound, video and files whose pages cannot be counted.
BYTES_A_TOKEN = 22
MOST_GUESSED_TOKENS = 20_000
# A JPEG gives its size after its thumbnail and other metadata.
HEAD_OF_AN_IMAGE = 256 * 1024
MOST_UNPACKED_BYTES = 32 * 1024**2

UNKNOWN_SIZE = sentence(
    "chat.unknown_file",
    "The size of a file is unknown, since only its URL or id was given. It was counted as one page.",
)
GUESSED_SIZE = sentence(
    "chat.guessed_file", "The tokens of a file are unknown, and were guessed from its size in bytes."
)

_PAGE = re.compile(rb"/Type\s*/Page(?![A-Za-z])")
_PACKED_OBJECTS = re.compile(rb"/Type\s*/ObjStm.{0,400}?stream\r?\n", re.DOTALL)


def image_part(path: Path, block: object, model: str, detail: object = None) -> Part:
    """`block` holds the image at any depth: as bytes, base64, a data URL, or only its URL."""
    data = _longest_in(block)
    pixels = _pixels(data[:HEAD_OF_AN_IMAGE])
    attachment = Attachment("image", path, _size_as_sent(data), pixels)
    return Part("media", "[image]", path, image_tokens(model, pixels, detail), attachment=attachment)


def file_part(path: Path, data: object, page_tokens: int = PAGE_TOKENS) -> Part:
    """`data` is bytes, base64 or a data URL. Anything else means that the file is kept elsewhere."""
    if not data or not isinstance(data, str | bytes):
        return Part(
            "media", "[file]", path, page_tokens, None, UNKNOWN_SIZE(), Attachment("document", path, 0)
        )
    attachment = Attachment("document", path, _size_as_sent(data), pages=_count_pages(data))
    if attachment.pages:
        return Part("media", "[file]", path, attachment.pages * page_tokens, attachment=attachment)
    tokens = min(max(attachment.size * 3 // 4 // BYTES_A_TOKEN, IMAGE_TOKENS), MOST_GUESSED_TOKENS)
    return Part("media", "[file]", path, tokens, None, GUESSED_SIZE(), attachment)


def _longest_in(value: object) -> str | bytes:
    if isinstance(value, dict):
        return max(map(_longest_in, value.values()), key=len, default="")
    return value if isinstance(value, str | bytes) else ""


def _size_as_sent(data: str | bytes) -> int:
    return len(data) if isinstance(data, str) else -(-len(data) // 3) * 4


def _decoded(data: str | bytes) -> bytes:
    if isinstance(data, bytes):
        return data
    encoded = data.rpartition(",")[2]
    return base64.urlsafe_b64decode(encoded[: len(encoded) - (len(encoded) % 4 == 1)] + "==")


@cached(LRUCache(10_000), hash, Lock())
def _pixels(head: str | bytes) -> tuple[int, int] | None:
    try:
        width, height = imagesize.get(BytesIO(_decoded(head)))
    except (ValueError, struct.error):
        return None
    return (int(width), int(height)) if min(width, height) >= 1 else None


@cached(LRUCache(1000), hash, Lock())
def _count_pages(data: str | bytes) -> int:
    """0 for anything but a readable PDF."""
    try:
        pdf = _decoded(data)
    except ValueError:
        return 0
    if b"%PDF" not in pdf[:1024]:
        return 0
    pages, room = len(_PAGE.findall(pdf)), MOST_UNPACKED_BYTES
    for packed in _PACKED_OBJECTS.finditer(pdf):
        if room <= 0 or (end := pdf.find(b"endstream", packed.end())) < 0:
            break
        try:
            objects = zlib.decompressobj().decompress(pdf[packed.end() : end], room)
        except zlib.error:
            break
        pages += len(_PAGE.findall(objects))
        room -= len(objects) + end - packed.end()
    return pages


def hidden_tokens(encrypted: object, shown: str = "") -> int:
    """Encrypted reasoning and search results are billed as the text that they stand for."""
    if not isinstance(encrypted, str | bytes):
        return 0
    size = len(encrypted) if isinstance(encrypted, bytes) else len(encrypted) * 3 // 4
    return max(0, size - len(shown)) // 4


def thinking_part(path: Path, text: object, encrypted: object = None) -> Part:
    shown = text if isinstance(text, str) else ""
    return Part("thinking", shown, path, hidden_tokens(encrypted, shown))
