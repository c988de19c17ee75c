"""Runs an agent's entry file as __main__. Importing runpy for this would double Python's start-up."""

import sys


def start() -> None:
    del sys.argv[0]
    entry = sys.argv[0]
    sys.path[:0] = ["/opt/crashlab", "/opt/agent"]
    with open(entry, "rb") as source:
        code = compile(source.read(), entry, "exec")
    module = sys.modules["__main__"] = type(sys)("__main__")
    module.__file__ = entry
    exec(code, vars(module))


start()
