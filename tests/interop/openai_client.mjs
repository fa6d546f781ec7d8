// Asks the model at OPENAI_BASE_URL a number of times, and prints what OpenAI's client made of each reply.
import OpenAI from "openai";

const [api, form, times] = process.argv.slice(2);
const client = new OpenAI();
const streamed = form === "streamed";

/** @param {string} text */
function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

async function chat() {
  const request = { model: "m", messages: [{ role: "user", content: "Hello" }] };
  const reply = await (streamed
    ? client.chat.completions.stream({ ...request, stream_options: { include_usage: true } }).finalChatCompletion()
    : client.chat.completions.create(request));
  const [{ message, finish_reason }] = reply.choices;
  return {
    text: message.content ?? "",
    calls: (message.tool_calls ?? []).map((call) => [call.id, call.function.name, parsed(call.function.arguments)]),
    cut_off: ["length", "content_filter"].includes(finish_reason),
    tokens: [reply.usage.prompt_tokens, reply.usage.completion_tokens],
  };
}

async function responses() {
  const request = { model: "m", input: "Hello" };
  const reply = await (streamed ? client.responses.stream(request).finalResponse() : client.responses.create(request));
  /** @param {string} type */
  const items = (type) => reply.output.filter((item) => item.type === type);
  const texts = items("message").map((item) => item.content[0].text);
  return {
    text: texts.join("\n"),
    calls: items("function_call").map((call) => [call.call_id, call.name, parsed(call.arguments)]),
    cut_off: reply.status === "incomplete",
    tokens: [reply.usage.input_tokens, reply.usage.output_tokens],
  };
}

const read = [];
while (read.length < Number(times)) {
  try {
    read.push(await (api === "chat" ? chat() : responses()));
  } catch (error) {
    if (!(error instanceof OpenAI.APIError) || !error.status) throw error;
    read.push({ status: error.status, message: error.error.message });
  }
}
console.log(JSON.stringify(read));
