"""Request bodies: how large each may be, reading one that is sent in chunks, and where a file waits."""

import tempfile
from collections.abc import Iterable
from typing import IO, Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import (
    FileUploadHandler,
    MemoryFileUploadHandler,
    TemporaryFileUploadHandler,
)

from budgetui.limits import limits

_LIVE_ROUTES = ("/api/v1/calls", "/api/v1/otlp/")
# gunicorn receives this much at a time, and copies what is left over after each smaller read.
_CHUNK_BYTES = 1024**2


def limit_for(path: str, content_type: str) -> str:
    """The name of the limit on this request's body."""
    if path.startswith(_LIVE_ROUTES):
        return "batch_bytes"
    return "upload_bytes" if content_type.lower().startswith("multipart/form-data") else "sample_bytes"


class _Chunked:
    """Raises at the limit, where Django would cut the body short without a word."""

    def __init__(self, stream: IO[bytes], limit: str) -> None:
        self._stream, self._limit, self._left = stream, limit, getattr(limits, limit)

    def read(self, size: int) -> bytes:
        return self._counted(self._stream.read(size))

    def readline(self, size: int) -> bytes:
        return self._counted(self._stream.readline(size))

    def _counted(self, data: bytes) -> bytes:
        self._left -= len(data)
        if self._left <= 0 and self._stream.read(1):
            raise limits.exceeded(self._limit)
        return data


def reading_chunked_bodies(application: WSGIApplication) -> WSGIApplication:
    """Django takes a body with no Content-Length as empty, so it is given the most that it may have."""

    def wrapped(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if "chunked" in environ.get("HTTP_TRANSFER_ENCODING", "").lower() and environ.get(
            "wsgi.input_terminated"
        ):
            limit = limit_for(environ["PATH_INFO"], environ.get("CONTENT_TYPE", ""))
            environ["CONTENT_LENGTH"] = str(getattr(limits, limit))
            environ["wsgi.input"] = _Chunked(environ["wsgi.input"], limit)
        return application(environ, start_response)

    return wrapped


class SmallFileHandler(MemoryFileUploadHandler):
    chunk_size = _CHUNK_BYTES


class NamelessFileHandler(TemporaryFileUploadHandler):
    """Receives a large file with no name on the disk, so that nothing is left however the process ends."""

    chunk_size = _CHUNK_BYTES

    def new_file(self, *args: Any, **options: Any) -> None:
        FileUploadHandler.new_file(self, *args, **options)
        nameless = tempfile.TemporaryFile()  # noqa: SIM115
        self.file = UploadedFile(nameless, self.file_name, self.content_type, 0, self.charset)  # type: ignore[assignment]

    def upload_interrupted(self) -> None:
        if hasattr(self, "file"):
            self.file.close()
