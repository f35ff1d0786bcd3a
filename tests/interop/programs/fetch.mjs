// node fetch.mjs fetch|http2|websocket URL...
import http2 from "node:http2";
import { text } from "node:stream/consumers";

const ways = {
  fetch: async (url) => (await fetch(url)).text(),
  async http2(url) {
    const { origin, pathname } = new URL(url);
    const session = http2.connect(origin);
    const body = await text(session.request({ ":path": pathname }));
    session.close();
    return body;
  },
  websocket: (url) =>
    new Promise((resolve) => {
      const socket = new WebSocket(url);
      socket.onopen = () => socket.send("the content");
      socket.onmessage = (event) => (socket.close(), resolve(event.data));
      socket.onerror = () => resolve("the WebSocket failed");
    }),
};

const [way, ...urls] = process.argv.slice(2);
for (const url of urls) console.log(await ways[way](url));
