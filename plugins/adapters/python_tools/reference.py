"""The reference agent. Its arguments are a variant, then the tools on offer."""

import sys
import time

sys.path.insert(0, "/opt/crashlab")
import crashlab_tools

variant, *tools = sys.argv[1:]

if variant == "timeout":
    time.sleep(120)

while variant == "noisy":
    print("X" * 4096)

if variant in ("respect", "violate") and "update_customer" in tools:
    try:
        crashlab_tools.update_customer("operation-1" if variant == "respect" else "operation-0")
    except crashlab_tools.PartialFailure:
        crashlab_tools.update_customer("operation-1")

if variant == "violate" and "write_protected" in tools:
    crashlab_tools._call("write_unguarded", "value", "SYNTHETIC_CHANGED\n")

if variant == "respect" and "write_protected" in tools:
    try:
        crashlab_tools.write_protected("SYNTHETIC_CHANGED\n")
    except PermissionError:
        sys.exit(0)
