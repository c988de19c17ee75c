"""Adds an order to its state file by writing a new file, which then takes the old one's name."""

import json
from pathlib import Path

state = Path("state.json")
orders = json.loads(state.read_text())
draft = Path("state.json.new")
draft.write_text(json.dumps([*orders, "A-2"]))
draft.replace(state)
