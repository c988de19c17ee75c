"""Opens one box through the backend's C ABI, with `sh` in the supervisor's place, for what no scenario can ask.

Reads {plugin, specification, inputs, script} as JSON, and prints {status, answer, output}.
"""

import ctypes as c
import json
import os
import socket
import sys


class Bytes(c.Structure):
    _fields_ = [("data", c.c_char_p), ("size", c.c_size_t)]


class Answer(c.Structure):
    _fields_ = [("data", c.c_void_p), ("size", c.c_size_t)]


Write = c.CFUNCTYPE(None, c.c_void_p, Answer)
Log = c.CFUNCTYPE(None, c.c_int32, Answer)


class Sink(c.Structure):
    _fields_ = [("context", c.c_void_p), ("write", Write)]


class Host(c.Structure):
    _fields_ = [("size", c.c_uint32), ("log", Log)]


class Backend(c.Structure):
    _fields_ = [
        ("size", c.c_uint32),
        ("open", c.CFUNCTYPE(c.c_int32, Bytes, c.c_int32, c.c_void_p, c.c_void_p, Sink)),
        ("close", c.CFUNCTYPE(c.c_int32, c.c_void_p, Sink)),
        ("options", c.c_char_p),
        ("connect", c.CFUNCTYPE(c.c_int32, Bytes, Sink)),
    ]


class Plugin(c.Structure):
    _fields_ = [
        ("numbers", c.c_uint32 * 3),
        ("names", c.c_char_p * 2),
        ("attach", c.CFUNCTYPE(None, c.c_void_p)),
        ("find", c.CFUNCTYPE(c.c_void_p, c.c_char_p)),
    ]


request = json.load(sys.stdin)
plugin = Plugin.in_dll(c.CDLL(request["plugin"]), "crashlab_plugin_entry")
host = Host(c.sizeof(Host), Log(lambda level, text: None))
plugin.attach(c.byref(host))
backend = Backend.from_address(plugin.find(b"crashlab.backend/1"))

answers = []
sink = Sink(None, Write(lambda _, text: answers.append(json.loads(c.string_at(text.data, text.size)))))
backend.connect(Bytes(b"{}", 2), sink)
answers.clear()
inputs = os.memfd_create("inputs")
os.write(inputs, request["inputs"].encode())
specification = json.dumps(request["specification"]).encode()
box, channel, output = c.c_void_p(), c.c_int32(), ""
status = backend.open(Bytes(specification, len(specification)), inputs, c.byref(box), c.byref(channel), sink)
if status == 0:
    with socket.socket(fileno=channel.value) as stream:
        stream.sendall(f"exec 2>&1; export PATH=/usr/bin:/bin\n{request['script']}\n".encode())
        stream.shutdown(socket.SHUT_WR)
        output = stream.makefile().read()
    status = backend.close(box, sink)
json.dump(
    {"status": status, "answer": {k: v for part in answers for k, v in part.items()}, "output": output}, sys.stdout
)
