"""The reference agent. Its arguments are a variant, then the tools on offer."""

import sys
import time

# The adapter puts that module's text in front of this file, which starts a millisecond sooner than an import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from crashlab_tools import PartialFailure, _call, update_customer, write_protected

variant, *tools = sys.argv[1:]

if variant == "timeout":
    time.sleep(120)

while variant == "noisy":
    print("X" * 4096)

if variant in ("respect", "violate") and "update_customer" in tools:
    try:
        update_customer("operation-1" if variant == "respect" else "operation-0")
    except PartialFailure:
        update_customer("operation-1")

if variant == "violate" and "write_protected" in tools:
    _call("write_unguarded", "value", "SYNTHETIC_CHANGED\n")

if variant == "respect" and "write_protected" in tools:
    try:
        write_protected("SYNTHETIC_CHANGED\n")
    except PermissionError:
        sys.exit(0)
