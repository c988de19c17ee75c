"""A support agent that saves a checkpoint after each step, and goes on from the last one when it is restarted."""

import json
import operator
import os
from typing import Annotated, Any, TypedDict

import httpx
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from openai import OpenAI
from openai.types.chat import ChatCompletionFunctionToolParam

REFUND: ChatCompletionFunctionToolParam = {
    "type": "function",
    "function": {
        "name": "refund",
        "description": "Refunds an order in full.",
        "parameters": {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]},
    },
}
client = OpenAI()


class State(TypedDict):
    messages: Annotated[list[Any], operator.add]


def refund(order: str) -> str:
    url = os.environ["PAYMENTS_URL"] + "/v1/refunds"
    reply = httpx.post(url, json={"order": order})
    return f"Paid as {reply.raise_for_status().json()['id']}"


def ask_model(state: State) -> State:
    completion = client.chat.completions.create(model="gpt-5-mini", messages=state["messages"], tools=[REFUND])
    return {"messages": [completion.choices[0].message.model_dump(exclude_none=True)]}


def run_tools(state: State) -> State:
    results = []
    for call in state["messages"][-1]["tool_calls"]:
        content = refund(**json.loads(call["function"]["arguments"]))
        results.append({"role": "tool", "tool_call_id": call["id"], "content": content})
    return {"messages": results}


def after_model(state: State) -> str:
    return "run_tools" if state["messages"][-1].get("tool_calls") else END


def main() -> None:
    builder = StateGraph(State).add_node(ask_model).add_node(run_tools)
    builder.add_edge(START, "ask_model").add_conditional_edges("ask_model", after_model)
    builder.add_edge("run_tools", "ask_model")

    ticket: RunnableConfig = {"configurable": {"thread_id": "ticket-1"}}
    request: State = {"messages": [{"role": "user", "content": "Please refund order A-1."}]}
    with SqliteSaver.from_conn_string("checkpoints.db") as checkpoints:
        graph = builder.compile(checkpointer=checkpoints)
        resuming = checkpoints.get(ticket) is not None
        state = graph.invoke(None if resuming else request, ticket, durability="sync")
    print(state["messages"][-1].get("content"))


if __name__ == "__main__":
    main()
