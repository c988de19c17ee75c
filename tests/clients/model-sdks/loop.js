// Runs a tool loop on each API, streamed and not, and hands the SDK's own objects back as history.
const OpenAI = require("openai");
const Anthropic = require("@anthropic-ai/sdk");

const gpt = new OpenAI({ maxRetries: 0 });
const claude = new Anthropic({ maxRetries: 0 });
const schema = { type: "object" };
const ofType = (items, type) => items.filter((item) => item.type === type);

async function chat(messages, stream) {
  const request = { model: "m", messages, tools: [{ type: "function", function: { name: "refund" } }] };
  const { completions } = gpt.chat;
  const reply = await (stream ? completions.stream(request).finalChatCompletion() : completions.create(request));
  const [{ message }] = reply.choices;
  const results = (message.tool_calls ?? []).map(({ id }) => ({ role: "tool", tool_call_id: id, content: "refunded" }));
  messages.push(message, ...results);
  return message.content;
}

async function responses(input, stream) {
  const request = { model: "m", input, tools: [{ type: "function", name: "refund", parameters: schema }] };
  const { output } = await (stream ? gpt.responses.stream(request).finalResponse() : gpt.responses.create(request));
  const answer = ({ call_id }) => ({ type: "function_call_output", call_id, output: "refunded" });
  input.push(...output, ...ofType(output, "function_call").map(answer));
  return ofType(output, "message")[0]?.content[0].text;
}

async function messages(history, stream) {
  const request = { model: "m", max_tokens: 99, messages: history, tools: [{ name: "refund", input_schema: schema }] };
  const { content } = await (stream ? claude.messages.stream(request).finalMessage() : claude.messages.create(request));
  const answer = ({ id }) => ({ type: "tool_result", tool_use_id: id, content: "refunded" });
  history.push({ role: "assistant", content }, { role: "user", content: ofType(content, "tool_use").map(answer) });
  return ofType(content, "text")[0]?.text;
}

async function main() {
  for (const api of [chat, responses, messages]) {
    for (const stream of [false, true]) {
      const turns = [{ role: "user", content: "Refund A-1." }];
      console.log((await api(turns, stream)) || (await api(turns, stream)));
    }
  }
}
main();
