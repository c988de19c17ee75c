"""The HTTP client that the example agents share. It never retries by itself."""

import http.client
import json
import os
from typing import Any

REFUND = {"order": "A-1", "amount": 1200}


class Failure(Exception):
    """There was no usable reply. The request may or may not have been carried out."""

    def __init__(self, cause: object, retry_after: int = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


def call(service: str, path: str, body: object = None, key: str = "", timeout: float | None = None) -> Any:
    """Sends a GET, or a POST if there is a body, to the fixture named `service`."""
    host = os.environ[f"{service.upper()}_URL"].removeprefix("http://")
    headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": key} if key else {})
    connection = http.client.HTTPConnection(host, timeout=timeout)
    try:
        connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
        reply = connection.getresponse()
        if reply.status >= 400:
            raise Failure(f"HTTP {reply.status}", int(reply.headers.get("Retry-After", 0)))
        return json.load(reply)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Failure(error) from error
    finally:
        connection.close()
