"""Adds an order to its state file by writing over the file."""

import json
from pathlib import Path

state = Path("state.json")
orders = json.loads(state.read_text())
state.write_text(json.dumps([*orders, "A-2"]))
