"""A model provider on loopback. It makes its `call` until a result says "refunded", and then says that it is done."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Call(NamedTuple):
    name: str
    arguments: str
    id: str = ""


def events(*items):
    return "".join(f"data: {json.dumps(item)}\n\n" for item in items)


def named_events(*items):
    return "".join(f"event: {item['type']}\n{events(item)}" for item in items)


def chat(request, call, usage):
    message = {"role": "assistant", "content": None if call else "Done."}
    if call:
        function = {"name": call.name, "arguments": call.arguments}
        message["tool_calls"] = [{"index": 0, "id": call.id, "type": "function", "function": function}]
    counts = {"prompt_tokens": 70, "completion_tokens": 30} if usage else None
    if not request.get("stream"):
        return json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], "usage": counts})
    choices = [{"index": 0, "delta": message}, {"index": 0, "delta": {}, "finish_reason": "stop"}]
    chunks = [{"choices": [choice]} for choice in choices]
    if request.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": counts})
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return events(*(head | chunk for chunk in chunks)) + "data: [DONE]\n\n"


def messages(request, call, _usage):
    thought = {"type": "thinking", "thinking": "", "signature": "c2lnbmVk"}
    if call:
        block = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}, "caller": {"type": "direct"}}
        whole = block | {"input": json.loads(call.arguments)}
        deltas = [
            {"type": "input_json_delta", "partial_json": part} for part in (call.arguments[:5], call.arguments[5:])
        ]
    else:
        block, whole = {"type": "text", "text": ""}, {"type": "text", "text": "Done."}
        deltas = [{"type": "text_delta", "text": "Done."}]
    message = {"id": f"msg_{call.id if call else 0}", "type": "message", "role": "assistant", "model": request["model"]}
    ending = {"stop_reason": "tool_use" if call else "end_turn"}
    if not request.get("stream"):
        usage = {"input_tokens": 70, "output_tokens": 30}
        return json.dumps(message | ending | {"content": [thought, whole], "usage": usage})
    start = message | {"content": [], "usage": {"input_tokens": 70, "output_tokens": 1}}
    return named_events(
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": thought},
        {"type": "content_block_stop", "index": 0},
        {"type": "ping"},
        {"type": "content_block_start", "index": 1, "content_block": block},
        *({"type": "content_block_delta", "index": 1, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 1},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 30}},
        {"type": "message_stop"},
    )


def responses(request, call, _usage):
    if not call:
        text = {"type": "output_text", "text": "Done.", "annotations": []}
        item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [text]}
    elif call.arguments.startswith("{"):
        item = {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
    else:
        item = {"type": "custom_tool_call", "call_id": call.id, "name": call.name, "input": call.arguments}
    output = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VhbGVk"}, item]
    usage = {"input_tokens": 70, "output_tokens": 30, "total_tokens": 100}
    reply = {"id": "resp_1", "object": "response", "error": None, "output": output, "usage": usage}
    if not request.get("stream"):
        return json.dumps(reply)
    return named_events(
        {"type": "response.created", "response": reply | {"output": []}},
        *(
            {"type": f"response.output_item.{stage}", "output_index": index, "item": each}
            for index, each in enumerate(output)
            for stage in ("added", "done")
        ),
        {"type": "response.completed", "response": reply},
    )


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
        self.call = Call("refund", '{"order": "A-1"}')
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
        paid = "refunded" in json.dumps(request.get("messages", request.get("input"))[-1:])
        return write(request, None if paid else self.call._replace(id=f"call_{len(self.requests)}"), self.usage)
