"""A model provider on loopback. It asks for one refund, and then says that it is done."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ARGUMENTS = '{"order": "A-1"}'


def events(*items):
    return "".join(f"data: {json.dumps(item)}\n\n" for item in items)


def chat(request, call_id, usage):
    call = {"id": call_id, "type": "function", "function": {"name": "refund", "arguments": ARGUMENTS}}
    message = {"role": "assistant", **({"tool_calls": [call]} if call_id else {"content": "Done."})}
    counts = {"prompt_tokens": 70, "completion_tokens": 30} if usage else None
    if not request.get("stream"):
        return json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], "usage": counts})
    chunks = [{"choices": [{"delta": message}]}, {"choices": [{"delta": {}, "finish_reason": "stop"}]}]
    if request.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": counts})
    return events(*chunks) + "data: [DONE]\n\n"


def messages(request, call_id, _usage):
    block = {"type": "tool_use", "id": call_id, "name": "refund", "input": {}}
    if not request.get("stream"):
        content = [block | {"input": json.loads(ARGUMENTS)}]
        return json.dumps({"role": "assistant", "content": content, "usage": {"input_tokens": 70, "output_tokens": 30}})
    return events(
        {"type": "message_start", "message": {"usage": {"input_tokens": 70, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": {"partial_json": ARGUMENTS[:5]}},
        {"type": "content_block_delta", "index": 0, "delta": {"partial_json": ARGUMENTS[5:]}},
        {"type": "message_delta", "usage": {"output_tokens": 30}},
        {"type": "message_stop"},
    )


def responses(request, call_id, _usage):
    item = {"type": "function_call", "call_id": call_id, "name": "refund", "arguments": ARGUMENTS}
    reply = {"error": None, "output": [item], "usage": {"input_tokens": 70, "output_tokens": 30}}
    return events({"type": "response.completed", "response": reply}) if request.get("stream") else json.dumps(reply)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        provider = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        provider.requests.append((self.path, {name.lower(): value for name, value in self.headers.items()}, request))
        status, pieces = (
            provider.override(request) if provider.override else (200, [provider.reply(self.path, request)])
        )
        self.send_response(status)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Location", provider.url + "/elsewhere")
        self.end_headers()
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece.encode()), piece.encode()))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


class Provider(ThreadingHTTPServer):
    """`requests` holds (path, headers, body). `override(body)` gives (status, pieces) in place of its own reply."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests = []
        self.override = None
        self.usage = True
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}/v1"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """The lab hangs up on replies that it refuses."""

    def reply(self, path, request):
        write = {"completions": chat, "messages": messages, "responses": responses}[path.split("/")[-1]]
        paid = "refunded" in json.dumps(request.get("messages", [])[-1:])
        return write(request, None if paid else f"call_{len(self.requests)}", self.usage)
