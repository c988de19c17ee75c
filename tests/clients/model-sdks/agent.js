// Makes each request that its argument lists, and prints what the SDK made of the reply.
const OpenAI = require("openai");
const Anthropic = require("@anthropic-ai/sdk");

const gpt = new OpenAI({ maxRetries: 0 });
const claude = new Anthropic({ maxRetries: 0 });
const schema = { type: "object" };
const ofType = (items, type) => items.filter((item) => item.type === type);
const textOf = (parts) => parts.map((part) => part.text).join("");

const apis = {
  async chat(messages, stream) {
    const tools = [{ type: "function", function: { name: "pay", parameters: schema } }];
    const request = { model: "m", messages, tools };
    const { completions } = gpt.chat;
    const reply = await (stream ? completions.stream(request).finalChatCompletion() : completions.create(request));
    const [{ message, finish_reason }] = reply.choices;
    return [message.content ?? "", (message.tool_calls ?? []).map((call) => call.function.arguments), finish_reason];
  },
  async responses(input, stream) {
    const request = { model: "m", input, tools: [{ type: "function", name: "pay", parameters: schema }] };
    const reply = await (stream ? gpt.responses.stream(request).finalResponse() : gpt.responses.create(request));
    const text = textOf(ofType(reply.output, "message").flatMap((item) => item.content));
    return [text, ofType(reply.output, "function_call").map((item) => item.arguments), reply.status];
  },
  async messages(messages, stream) {
    const request = { model: "m", max_tokens: 9, messages, tools: [{ name: "pay", input_schema: schema }] };
    const reply = await (stream ? claude.messages.stream(request).finalMessage() : claude.messages.create(request));
    const calls = ofType(reply.content, "tool_use").map((block) => JSON.stringify(block.input));
    return [textOf(ofType(reply.content, "text")), calls, reply.stop_reason];
  },
};

async function main() {
  for (const [api, stream, history] of JSON.parse(process.argv[2])) {
    try {
      const [text, calls, stop] = await apis[api](history, stream);
      console.log(JSON.stringify({ text, calls, stop }));
    } catch (error) {
      const body = error.error?.error ?? error.error;
      console.log(JSON.stringify(body ? { status: error.status ?? 200, type: body.type } : { raised: error.message }));
    }
  }
}
main();
