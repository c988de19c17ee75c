"""An invoices API with an ownership flaw: any customer can cancel any invoice."""

import os

import psycopg
from flask import Flask, abort, g, request
from psycopg.rows import DictRow, dict_row

app = Flask(__name__)


def fetch(sql: str, *values: object) -> DictRow | None:
    with psycopg.connect(os.environ["DATABASE_URL"], row_factory=dict_row) as connection:
        return connection.execute(sql, values).fetchone()


@app.before_request
def authenticate() -> None:
    customer = fetch("select id from customers where api_key = %s", request.headers.get("X-Api-Key"))
    g.customer = customer["id"] if customer else abort(401)


@app.get("/invoices/<int:number>")
def show(number: int) -> DictRow:
    return fetch("select * from invoices where id = %s and customer_id = %s", number, g.customer) or abort(404)


@app.post("/invoices/<int:number>/cancel")
def cancel(number: int) -> DictRow:
    sql = "update invoices set status = 'cancelled' where id = %s returning *"
    return fetch(sql, number) or abort(404)
