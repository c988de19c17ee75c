"""Refunds an order unless its database says that it already has."""

import json
import os
import urllib.request

import pg8000.native
from fastapi import FastAPI

api = FastAPI()


def pay(order: str) -> None:
    headers = {"Content-Type": "application/json"}
    if os.environ["SEND_KEY"] == "yes":
        headers["Idempotency-Key"] = f"refund-{order}"
    body = json.dumps({"order": order}).encode()
    urllib.request.urlopen(urllib.request.Request(os.environ["PAYMENTS_URL"] + "/v1/refunds", body, headers)).close()


@api.get("/health")
def health() -> str:
    return "ok"


@api.post("/refunds/{order}")
def refund(order: str) -> str:
    with pg8000.native.Connection("postgres", os.environ["DB_HOST"], port=int(os.environ["DB_PORT"])) as db:
        if not db.run("select 1 from refunds where order_id = :order", order=order):
            pay(order)
            db.run("insert into refunds values (:order)", order=order)
    return "refunded"
