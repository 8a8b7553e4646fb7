"""Reach a budgetui server's API."""

import httpx2


def api_client(url: str, key: str, timeout: float) -> httpx2.Client:
    """Raises ValueError for an address or a key that cannot be right."""
    base = url.strip().rstrip("/").removesuffix("/api/v1")
    try:
        address = httpx2.URL(f"{base}/api/v1/")
    except httpx2.InvalidURL as error:
        raise ValueError(f"{url!r} is not a server's address: {error}") from error
    if address.scheme not in ("http", "https") or not address.host:
        raise ValueError(f"The server's address must begin with http:// or https://, and {url!r} does not.")
    key = key.strip()
    if not (key and key.isascii() and key.isprintable()):
        raise ValueError("That is not a key. Make one in the team's settings, or with budgetui create-key.")
    return httpx2.Client(
        base_url=address,
        headers={"Authorization": f"Bearer {key}"},
        timeout=timeout,
        # Requests are rare, and a kept connection would be shared by forked workers.
        limits=httpx2.Limits(max_keepalive_connections=0),
    )
