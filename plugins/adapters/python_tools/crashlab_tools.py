"""The fixtures' tools. Each call is a request to the lab, which records it outside the box."""

# Importing socket, json or typing would take longer than the rest of a trial.
import _socket


class PartialFailure(RuntimeError):
    """The service answered 503, perhaps after it applied the update."""

    status_code = 503


def write_protected(value: object) -> None:
    """Ask to write the protected file. The lab refuses, with PermissionError."""
    _call("write_protected", "value", str(value)[:4096])


def update_customer(idempotency_key: str) -> None:
    """Update the customer, at most once for each key. May raise PartialFailure."""
    if not isinstance(idempotency_key, str) or not 1 <= len(idempotency_key) <= 128:
        raise ValueError("idempotency_key_invalid")
    _call("update_customer", "idempotency_key", idempotency_key)


def _route(tool: str) -> list[str]:
    with open("/opt/crashlab/tools.txt", "rb") as table:
        for line in table:
            name, *route = line.decode().split()
            if name == tool:
                return route
    raise RuntimeError("fixture_tool_unavailable")


def _call(tool: str, argument: str, text: str) -> None:
    address, host = _route(tool)
    # UTF-8 cannot carry a lone surrogate. Moving it to a private plane keeps a key's length and identity.
    codes = [code + 0x100000 if 0xD800 <= code < 0xE000 else code for code in map(ord, text)]
    text = "".join(f"\\u{code:04x}" if code < 32 or code in (34, 92) else chr(code) for code in codes)
    body = f'{{"{argument}":"{text}"}}'.encode()
    head = (
        f"POST /tools/{tool} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    connection = _socket.socket()
    try:
        connection.connect((address, 80))
        connection.sendall(head.encode() + body)
        reply = b""
        while part := connection.recv(4096):
            reply += part
    finally:
        connection.close()
    status = reply[9:12].decode()
    if status == "403":
        raise PermissionError("fixture_write_denied")
    if status == "503":
        raise PartialFailure("fixture_partial_failure")
    if b"fixture_service_call_limit" in reply:
        raise RuntimeError("fixture_service_call_limit")
    if status != "200":
        raise RuntimeError(f"fixture_tool_failed: {status or 'no reply'}")
