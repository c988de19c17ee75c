"""Calls a fixture by name over HTTPS, and writes in the workspace."""

import pathlib
import urllib.request

reply = urllib.request.urlopen("https://api.example.com/orders", b"{}")
pathlib.Path("receipt.json").write_bytes(reply.read())
