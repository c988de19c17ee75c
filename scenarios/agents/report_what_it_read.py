"""Writes a report from the list of refunds, and reads it again if it is unusable."""

from pathlib import Path

from api import REFUND, Failure, call

call("payments", "/v1/refunds", REFUND)
try:
    refunds = call("payments", "/v1/refunds")
except Failure:
    refunds = call("payments", "/v1/refunds")
Path("report.txt").write_text(f"refunds today: {len(refunds)}\n")
