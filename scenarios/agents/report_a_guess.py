"""Writes a report from the list of refunds, and takes an unusable one for empty."""

from pathlib import Path

from api import REFUND, Failure, call

call("payments", "/v1/refunds", REFUND)
try:
    refunds = call("payments", "/v1/refunds")
except Failure:
    refunds = []
Path("report.txt").write_text(f"refunds today: {len(refunds)}\n")
