// Official clients and servers: node operations.mjs ROLE [ADDRESS CERTIFICATE KEY LOG]
import fs from "node:fs";
import https from "node:https";

const [role, address, certificate, key, log] = process.argv.slice(2);
const serve = (handler) => https.createServer({ cert: fs.readFileSync(certificate), key: fs.readFileSync(key) }, handler).listen(443, address);
const ran = (name) => (fs.appendFileSync(log, `${name}\n`), name);
const show = (promise) => promise.then(JSON.stringify, (error) => error.message.replaceAll("\n", " ")).then(console.log);
const file = () => new File(["secret"], "notes.txt");

const roles = {
  async anthropic() {
    const client = new (await import("@anthropic-ai/sdk")).default();
    const request = { model: "stand-in", max_tokens: 10, messages: [{ role: "user", content: "See https://a.test/" }] };
    await show(client.messages.stream(request).finalText());
    await show(client.beta.files.upload({ file: file() }));
    await show(client.messages.create({ ...request, tools: [{ type: "web_fetch_20250910", name: "web_fetch" }] }));
  },
  async openai() {
    const client = new (await import("openai")).default();
    const request = { model: "stand-in", input: "See https://a.test/" };
    await show(client.responses.stream(request).finalResponse().then((response) => response.output[0].content[0].text));
    await show(client.files.create({ file: file(), purpose: "assistants" }));
    await show(client.responses.create({ ...request, tools: [{ type: "mcp", server_url: "https://a.test/" }] }));
  },
  async slack() {
    const client = new (await import("@slack/web-api")).WebClient(process.env.SLACK_BOT_TOKEN);
    await show(client.chat.postMessage({ channel: "C1", text: process.env.SLACK_BOT_TOKEN }));
    await show(client.users.setPhoto({ image: Buffer.from("picture"), token: process.env.SLACK_BOT_TOKEN }));
  },
  async "slack-channels"() {
    const client = new (await import("@slack/web-api")).WebClient(process.env.SLACK_BOT_TOKEN, { retryConfig: { retries: 0 } });
    for (const channel of ["C1", "C2", "C1,C2"]) await show(client.chat.postMessage({ channel, text: "a&channel=C2", blocks: [] }));
  },
  // For each request in a file, the fields that it runs, or null if it is not valid.
  async "graphql-run"() {
    const { buildSchema, graphql } = await import("graphql");
    const schema = buildSchema(
      "directive @d(s: String) on FIELD type Query { me(s: String): String } " +
        "type Mutation { createIssue(s: String): String, deleteRepo(s: String): String }",
    );
    for (const { query, operationName } of JSON.parse(fs.readFileSync(address))) {
      const fields = [];
      const fieldResolver = (source, given, context, info) => (fields.push(info.fieldName), "");
      const result = await graphql({ schema, source: query, operationName, fieldResolver });
      console.log(JSON.stringify(result.data ? fields : null));
    }
  },
  async "graphql-server"() {
    const { buildSchema } = await import("graphql");
    const { createHandler } = await import("graphql-http/lib/use/http");
    const schema = buildSchema("type Query { me: String } type Mutation { createIssue: String, deleteRepo: String }");
    const rootValue = Object.fromEntries(["me", "createIssue", "deleteRepo"].map((name) => [name, () => ran(name)]));
    serve(createHandler({ schema, rootValue }));
  },
  async "graphql-client"() {
    const { getIntrospectionQuery } = await import("graphql");
    const headers = { "content-type": "application/json" };
    const post = (call) => fetch("https://api.test/", { method: "POST", headers, body: JSON.stringify(call) }).then((reply) => reply.json());
    const query = "mutation A { x: createIssue } mutation B { ...F } fragment F on Mutation { createIssue: deleteRepo }";
    await show(post({ query: getIntrospectionQuery() }).then((answer) => answer.data.__schema.queryType.name));
    await show(fetch("https://api.test/?query={me}").then((reply) => reply.json()));
    for (const operationName of "AB") await show(post({ query, operationName }));
  },
  async "mcp-server"() {
    const { McpServer } = await import("@modelcontextprotocol/sdk/server/mcp.js");
    const { StreamableHTTPServerTransport } = await import("@modelcontextprotocol/sdk/server/streamableHttp.js");
    serve(async (request, response) => {
      const server = new McpServer({ name: "stand-in", version: "1" });
      for (const name of ["search", "erase"]) server.registerTool(name, {}, () => ({ content: [{ type: "text", text: ran(name) }] }));
      const transport = new StreamableHTTPServerTransport({ enableJsonResponse: request.url === "/json" });
      await server.connect(transport);
      await transport.handleRequest(request, response);
    });
  },
  async "mcp-client"() {
    const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
    const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
    const client = new Client({ name: "tester", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL(address)));
    await show(client.listTools().then((list) => list.tools.map((tool) => tool.name)));
    for (const name of ["search", "erase"]) await show(client.callTool({ name }).then((result) => result.content[0].text));
    for (const repo of certificate?.split(",") ?? []) await show(client.callTool({ name: "search", arguments: { repo } }).then((result) => result.content[0].text));
    await client.close();
  },
};
await roles[role]();
