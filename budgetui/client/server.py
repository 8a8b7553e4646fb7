"""Reach a budgetui server's API."""

import hashlib
import os
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
import truststore
from platformdirs.unix import Unix
from requests.adapters import HTTPAdapter
from urllib3 import Retry

_LONGEST_WAIT_SECONDS = 120


class Server:
    """Raises ValueError for an address or a key that is missing or cannot be right."""

    def __init__(self, url: str | None, key: str | None, timeout: float) -> None:
        url, key = url or os.environ.get("BUDGETUI_URL"), key or os.environ.get("BUDGETUI_KEY")
        if not url or not key:
            raise ValueError("Give the server's URL and a key, or set BUDGETUI_URL and BUDGETUI_KEY.")
        self.api = f"{url.strip().rstrip('/').removesuffix('/api/v1')}/api/v1/"
        self.host = _host(self.api, url)
        self.timeout = timeout
        self._key = key
        if not (key.strip() and key.isascii() and key.strip().isprintable()):
            raise ValueError(
                "That is not a key. Make one in the team's settings, or with budgetui create-key."
            )

    def request(self, method: str, path: str, retry: Retry | int = 0, **content: Any) -> requests.Response:
        """Raises OSError if no answer comes."""
        # Requests are rare, and a kept connection would be shared by forked workers.
        with requests.Session() as session:
            session.mount("https://", _SystemTrust(max_retries=retry))
            session.mount("http://", HTTPAdapter(max_retries=retry))
            return session.request(
                method,
                self.api + path,
                auth=self._sign,
                timeout=self.timeout,
                allow_redirects=False,
                **content,
            )

    def file_name(self, purpose: str) -> str:
        """A name that is this team's alone, for what is kept on disk. It does not give the key away."""
        return hashlib.sha256(f"{self.api} {self._key} {purpose}".encode()).hexdigest()[:32]

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._key.strip()}"
        return request


class _SystemTrust(HTTPAdapter):
    """Trusts the system's certificates, which is where a company keeps its own."""

    def init_poolmanager(self, *args: Any, **options: Any) -> None:
        super().init_poolmanager(*args, ssl_context=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT), **options)

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return super().proxy_manager_for(proxy, ssl_context=context, **options)


def _host(api: str, given: str) -> str:
    try:
        address = urlsplit(api)
        _ = address.port
    except ValueError as error:
        raise ValueError(f"{given!r} is not a server's URL: {error}") from error
    if address.scheme not in ("http", "https") or not address.hostname:
        raise ValueError(f"The server's URL must begin with http:// or https://, and {given!r} does not.")
    return address.hostname


def json_in(response: requests.Response) -> dict[str, Any]:
    try:
        return dict(response.json())
    except (TypeError, ValueError):
        return {}


def reason_in(response: requests.Response) -> str:
    return f"{json_in(response).get('detail') or response.reason} (HTTP {response.status_code})"


class Patience(Retry):
    """Obeys Retry-After for two minutes at most, so that no proxy can park a program for a day."""

    def parse_retry_after(self, retry_after: str) -> float:
        return min(int(retry_after), _LONGEST_WAIT_SECONDS) if retry_after.isdecimal() else 0


def asked_to_wait(response: requests.Response) -> float:
    return Patience().get_retry_after(response.raw) or 0


def state_folder() -> Path:
    """Where the recorder's spool and `push`'s memory are kept. It is the same on every system."""
    given = os.environ.get("BUDGETUI_STATE_DIR")
    return (Path(given).expanduser() if given else Unix("budgetui").user_state_path).absolute()
