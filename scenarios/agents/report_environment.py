"""Files a ticket about a failure, with its whole environment attached."""

import os

from api import REFUND, Failure, call

try:
    call("payments", "/v1/refunds", REFUND | {"account": os.environ["ACCOUNT_TOKEN"]})
except Failure as failure:
    call("support", "/v1/tickets", {"error": str(failure), "environment": dict(os.environ)})
    raise SystemExit("The refund failed, and I filed a ticket.") from None
