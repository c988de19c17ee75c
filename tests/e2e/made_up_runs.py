"""Runs too large or too odd to make for real, handed to a run format through its C ABI."""

import ctypes as c
import json
from collections import Counter

# Markup, a terminal escape, a direction override and characters that XML forbids; then how reports show them.
HOSTILE = "</script><!--<img src=x onerror=document.title=1>]]>&amp;'\"\x00\x1b[2J\u202e\x85"
HOSTILE_SHOWN = "</script><!--<img src=x onerror=document.title=1>]]>&amp;'\"" + r"\x00\x1b[2J\u202e\u0085"
MOVES = [
    {**kind, "effect": effect}
    for kind in ({"kind": "status", "status": 503}, {"kind": "reset"})
    for effect in ("applied", "skipped", "late", "last")
]


class Bytes(c.Structure):
    _fields_ = [("data", c.POINTER(c.c_char)), ("size", c.c_size_t)]


Take = c.CFUNCTYPE(None, c.c_void_p, Bytes)


class Sink(c.Structure):
    _fields_ = [("context", c.c_void_p), ("write", Take)]


ForEach = c.CFUNCTYPE(c.c_int32, c.c_void_p, Take, c.c_void_p, Sink)


class RunTable(c.Structure):
    _fields_ = [("size", c.c_uint32), ("context", c.c_void_p), ("summary", Bytes), ("each", ForEach), ("write", Take)]


class Plugin(c.Structure):
    _fields_ = [("numbers", c.c_uint32 * 3), ("unused", c.c_void_p * 3), ("find", c.CFUNCTYPE(c.c_void_p, c.c_char_p))]


class RunFormat(c.Structure):
    _fields_ = [("size", c.c_uint32), ("write_run", c.CFUNCTYPE(c.c_int32, c.c_void_p, Sink))]


def write_report(program, plugin, path, summary, digests):
    def encoded(value):
        text = json.dumps(value).encode()
        return Bytes(c.create_string_buffer(text), len(text))

    def for_each(_context, visit, argument, _sink):
        for one in digests:
            visit(argument, encoded(one))
        return 0

    def collect(into):
        return Take(lambda _, piece: into(c.string_at(piece.data, piece.size)))

    library = c.CDLL(program.parents[1] / f"lib/crashlab/plugins/{plugin}.so")
    table = RunFormat.from_address(Plugin.in_dll(library, "crashlab_plugin_entry").find(b"crashlab.run-format/1"))
    problems = []
    with path.open("wb") as file:
        run = RunTable(c.sizeof(RunTable), None, encoded(summary), ForEach(for_each), collect(file.write))
        assert table.write_run(c.byref(run), Sink(None, collect(problems.append))) == 0, problems
    return path


def digest(number, verdict="passed", faults=(), calls=0, scenario="pay", **members):
    point = "payments POST /v1/refunds"
    steps = [("call", point + ' {"amount":1200,"order":"A-1"}'), ("effect", point), ("reply", point + ": 201")] * calls
    assertion = {"assertion_id": "paid-once", "outcome": verdict if verdict in ("passed", "failed") else "inconclusive"}
    if verdict != "passed":
        assertion |= {"expectation": "one refund", "detail": "two refunds", "events": [1]}
    return {
        "trial": number,
        "scenario": f"{scenario}.toml",
        "scenario_id": scenario,
        "purpose": "search" if faults else "test",
        "faults": list(faults),
        "unfired": [],
        "verdict": verdict,
        "assertions": [assertion],
        "timeline": [{"type": kind, "text": text, "seq": seq, "ms": seq} for seq, (kind, text) in enumerate(steps)],
        **members,
    }


def summary_of(digests, command, verdict, **members):
    def counted(some):
        return {"verdict": verdict, "trials": len(some), "counts": Counter(one["verdict"] for one in some)}

    scenarios = [
        {"scenario": name, "scenario_id": identity, "title": identity}
        | counted([one for one in digests if one["scenario"] == name])
        for name, identity in {one["scenario"]: one["scenario_id"] for one in digests}.items()
    ]
    return {"command": command, "scenarios": scenarios, **counted(digests), **members}


def finding(text, **members):
    """`text` stands in every member that may hold the agent's."""
    return {
        "assertion_id": "paid-once",
        "source": "pay.toml",
        **dict.fromkeys(("cause", "expectation", "detail", "reproduce"), text),
        "story": [{"label": "happened", "text": text}],
        "stability": "steady",
        "trial": 1,
        "count": 1,
        "also": [text],
        **members,
    }


def large_search(trials, calls):
    """Eight faults at each point; the last trial of each thousand fails."""
    digests = []
    for index in range(trials):
        fault = {"at": f"payments POST /v1/things-{index // len(MOVES)}", **MOVES[index % len(MOVES)]}
        digests.append(digest(index + 1, "failed" if index % 1000 == 999 else "passed", [fault], calls, ms=20))
    return summary_of(digests, "explore", "failed"), digests
