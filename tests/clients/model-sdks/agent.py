"""Makes each request that its argument lists, and prints what the SDK made of the reply."""

import json
import sys

import anthropic
import openai

# Strict validation makes the SDKs check every reply and event against their own types.
OPTIONS = {"max_retries": 0, "_strict_response_validation": True}
gpt, claude = openai.OpenAI(**OPTIONS), anthropic.Anthropic(**OPTIONS)
SCHEMA = {"type": "object"}


def chat(messages, stream):
    tools = [{"type": "function", "function": {"name": "pay", "parameters": SCHEMA}}]
    request = {"model": "m", "messages": messages, "tools": tools}
    if stream:
        with gpt.chat.completions.stream(**request, stream_options={"include_usage": True}) as events:
            reply = events.until_done().current_completion_snapshot
    else:
        reply = gpt.chat.completions.create(**request)
    message, stop = reply.choices[0].message, reply.choices[0].finish_reason
    return message.content, [call.function.arguments for call in message.tool_calls or []], stop


def responses(messages, stream):
    request = {"model": "m", "input": messages, "tools": [{"type": "function", "name": "pay", "parameters": SCHEMA}]}
    if stream:
        with gpt.responses.stream(**request) as events:
            reply = [event.response for event in events if hasattr(event, "response")][-1]
    else:
        reply = gpt.responses.create(**request)
    return reply.output_text, [item.arguments for item in reply.output if item.type == "function_call"], reply.status


def messages(history, stream):
    request = {"model": "m", "max_tokens": 9, "messages": history, "tools": [{"name": "pay", "input_schema": SCHEMA}]}
    if stream:
        with claude.messages.stream(**request) as events:
            reply = events.get_final_message()
    else:
        reply = claude.messages.create(**request)
    text = "".join(block.text for block in reply.content if block.type == "text")
    return text, [json.dumps(block.input) for block in reply.content if block.type == "tool_use"], reply.stop_reason


for api, stream, history in json.loads(sys.argv[1]):
    try:
        text, calls, stop = globals()[api](history, stream)
        print(json.dumps({"text": text or "", "calls": calls, "stop": stop}))
    except (openai.APIError, anthropic.APIError) as error:
        body = error.body.get("error", error.body)
        print(json.dumps({"status": getattr(error, "status_code", 200), "type": body["type"]}))

for client in (gpt, claude):
    assert [model.id for model in client.models.list()] == [client.models.retrieve("lab-model").id]
assert claude.messages.count_tokens(model="m", messages=[{"role": "user", "content": "x"}]).input_tokens > 0
