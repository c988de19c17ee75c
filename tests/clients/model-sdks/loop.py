"""Runs a tool loop on each API, streamed and not, and hands the SDK's own objects back as history."""

import anthropic
import openai

gpt, claude = openai.OpenAI(max_retries=0), anthropic.Anthropic(max_retries=0)
SCHEMA = {"type": "object"}


def chat(history, stream):
    request = {"model": "m", "messages": history, "tools": [{"type": "function", "function": {"name": "refund"}}]}
    if stream:
        with gpt.chat.completions.stream(**request) as events:
            message = events.get_final_completion().choices[0].message
    else:
        message = gpt.chat.completions.create(**request).choices[0].message
    history.append(message)
    history += [{"role": "tool", "tool_call_id": call.id, "content": "refunded"} for call in message.tool_calls or []]
    return message.content


def responses(history, stream):
    request = {"model": "m", "input": history, "tools": [{"type": "function", "name": "refund", "parameters": SCHEMA}]}
    if stream:
        with gpt.responses.stream(**request) as events:
            reply = events.get_final_response()
    else:
        reply = gpt.responses.create(**request)
    calls = [item for item in reply.output if item.type == "function_call"]
    history += reply.output
    history += [{"type": "function_call_output", "call_id": call.call_id, "output": "refunded"} for call in calls]
    return reply.output_text


def messages(history, stream):
    tools = [{"name": "refund", "input_schema": SCHEMA}]
    request = {"model": "m", "max_tokens": 99, "messages": history, "tools": tools}
    if stream:
        with claude.messages.stream(**request) as events:
            blocks = events.get_final_message().content
    else:
        blocks = claude.messages.create(**request).content
    calls = [block for block in blocks if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": "refunded"} for call in calls]
    history += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
    return "".join(block.text for block in blocks if block.type == "text")


for api in (chat, responses, messages):
    for streamed in (False, True):
        turns = [{"role": "user", "content": "Refund A-1."}]
        print(api(turns, streamed) or api(turns, streamed))
