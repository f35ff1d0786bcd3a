// Streams a reply through each vendor's own SDK: node clouds.mjs SDK OWNER. It prints the text, or the error.
import { AnthropicVertex } from "@anthropic-ai/vertex-sdk";
import { GoogleGenAI } from "@google/genai";
import { OpenRouter } from "@openrouter/sdk";
import { AzureOpenAI } from "openai";

const [sdk, owner] = process.argv.slice(2);
const messages = [{ role: "user", content: "Hello" }];
const streams = {
  async *azure() {
    const client = new AzureOpenAI({ endpoint: `https://${owner}.openai.azure.com`, apiVersion: "1", maxRetries: 0 });
    for await (const part of await client.chat.completions.create({ model: "m", messages, stream: true }))
      yield part.choices[0].delta.content;
  },
  async *openrouter() {
    for await (const part of await new OpenRouter().chat.send({ chatRequest: { model: owner, messages, stream: true } }))
      yield part.choices[0].delta.content;
  },
  async *gemini() {
    const client = new GoogleGenAI({ vertexai: true, project: owner, location: "us-east5" });
    for await (const part of await client.models.generateContentStream({ model: "m", contents: "Hello" })) yield part.text;
  },
  async *claude() {
    const client = new AnthropicVertex({ projectId: owner, region: "us-east5", maxRetries: 0 });
    for await (const part of await client.messages.create({ model: "m", max_tokens: 1, messages, stream: true }))
      yield part.delta?.text ?? "";
  },
};
try {
  for await (const text of streams[sdk]()) process.stdout.write(text);
} catch (error) {
  console.log("failed:", error.message);
}
