// Streams one reply with an official SDK, which finds its own key and host: node models.mjs anthropic|openai
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

const request = { model: "stand-in", max_tokens: 10, stream: true, messages: [{ role: "user", content: "Hello" }] };
try {
  const isAnthropic = process.argv[2] === "anthropic";
  const stream = isAnthropic ? new Anthropic().messages.create(request) : new OpenAI().chat.completions.create(request);
  for await (const event of await stream) process.stdout.write(event.delta?.text ?? event.choices?.[0].delta.content ?? "");
} catch (error) {
  console.log(error.message);
}
