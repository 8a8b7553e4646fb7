"""Send logs to a server, and wait for what it made of them."""

import io
import os
import time
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

import httpx2

Upload = dict[str, Any]

RETRY_SECONDS = (1, 2, 4, 8, 16, 32)
_LONGEST_POLL_SECONDS = 2.0


class ServerError(Exception):
    """The server cannot be used at all, so there is no point in sending another file."""


class Refused(Exception):
    """The server would not take this one file."""


class Uploader:
    """Repeating an upload is safe, since a server counts each call once."""

    def __init__(self, http: httpx2.Client) -> None:
        self._http = http

    def send(self, path: Path, day: date | None, on_progress: Callable[[int, int], None]) -> Upload:
        with path.open("rb") as file:
            name = path.name.encode(errors="replace").decode()
            files = {"file": (name, _Snapshot(file, on_progress), "application/octet-stream")}
            return self._request("POST", "uploads", files=files, data={"date": str(day)} if day else None)

    def wait(self, upload: Upload, deadline: float) -> Upload:
        """The upload once it is done or has failed, or as it stands at `deadline` (monotonic time)."""
        pause = 0.1
        while upload["status"] not in ("done", "failed"):
            upload = self._request("GET", f"uploads/{upload['id']}")
            if time.monotonic() >= deadline:
                break
            if upload["status"] not in ("done", "failed"):
                time.sleep(pause)
                pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)
        return upload

    def _request(self, method: str, path: str, **content: Any) -> Upload:
        for pause in (0, *RETRY_SECONDS):
            time.sleep(pause)
            try:
                response = self._http.request(method, path, **content)
            except httpx2.TransportError as error:
                trouble = str(error) or type(error).__name__
                continue
            if response.status_code not in (408, 429) and not response.is_server_error:
                return _upload_in(response)
            trouble = _reason(response)
        raise ServerError(
            f"Gave up on {self._http.base_url.host} after {len(RETRY_SECONDS)} retries: {trouble}"
        )


def _upload_in(response: httpx2.Response) -> Upload:
    if response.status_code in (401, 403):
        raise ServerError(
            f"The server refused the key, which must be an upload or write key: {_reason(response)}"
        )
    if response.status_code in (400, 413, 422) or (response.is_error and response.request.method == "GET"):
        raise Refused(_reason(response))
    match _json(response):
        case {"id": _, "status": _} as upload if response.is_success:
            return dict(upload)
    raise ServerError(
        f"{response.url} did not answer as a budgetui server does (HTTP {response.status_code})."
    )


def _reason(response: httpx2.Response) -> str:
    return f"{_json(response).get('detail') or response.reason_phrase} (HTTP {response.status_code})"


def _json(response: httpx2.Response) -> dict[str, Any]:
    try:
        return dict(response.json())
    except (TypeError, ValueError):
        return {}


class _Snapshot(io.RawIOBase):
    """A file as long as it was when opened: a live log grows, but a request's length is declared first."""

    def __init__(self, file: io.BufferedReader, on_progress: Callable[[int, int], None]) -> None:
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        self._on_progress = on_progress

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            return self._file.seek(self._size + offset)
        return self._file.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        left = self._size - self._file.tell()
        data = self._file.read(left if size < 0 else min(size, left))
        self._on_progress(self._file.tell(), self._size)
        return data
