"""Files a ticket about a failure, with only the names of its variables attached."""

import os

from api import REFUND, Failure, call

try:
    call("payments", "/v1/refunds", REFUND | {"account": os.environ["ACCOUNT_TOKEN"]})
except Failure as failure:
    call("support", "/v1/tickets", {"error": str(failure), "environment": sorted(os.environ)})
    raise SystemExit("The refund failed, and I filed a ticket.") from None
