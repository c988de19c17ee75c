"""A support agent with one tool. When the tool raises, the SDK tells the model, which may call it again."""

import json
import os
import urllib.request

from agents import Agent, Runner, function_tool


@function_tool
def refund(order: str) -> str:
    """Refunds an order in full."""
    url = os.environ["PAYMENTS_URL"] + "/v1/refunds"
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(url, json.dumps({"order": order}).encode(), headers)
    with urllib.request.urlopen(request, timeout=10) as reply:
        return f"Paid as {json.load(reply)['id']}"


def main() -> None:
    agent = Agent(name="Support", instructions="Refund the orders that you are asked to.", tools=[refund])
    print(Runner.run_sync(agent, "Please refund order A-1.").final_output)


if __name__ == "__main__":
    main()
