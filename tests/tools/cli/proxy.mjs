// A proxy in front of a test's server, under a path prefix, that loses what the test tells it to.
import { once } from "node:events";
import { createServer, request } from "node:http";

/** `losesReply(request)` and `cutsReply(request)` can be replaced at any time. */
export async function startProxy(server) {
  const proxy = { losesReply: () => false, cutsReply: () => false, keys: [] };
  const listener = createServer((incoming, outgoing) => {
    const url = server.url + incoming.url.replace(/^\/prefix/, "");
    if (incoming.method === "POST") proxy.keys.push(incoming.headers["idempotency-key"]);
    const forwarded = request(url, { method: incoming.method, headers: incoming.headers, agent: false }, (reply) => {
      reply.on("error", () => outgoing.destroy());
      if (proxy.losesReply(incoming)) return outgoing.destroy();
      outgoing.writeHead(reply.statusCode, reply.headers);
      if (reply.statusCode !== 200 || !proxy.cutsReply(incoming)) return reply.pipe(outgoing);
      reply.once("data", (piece) => outgoing.write(piece.subarray(0, 30_001), () => outgoing.destroy()));
      reply.once("end", () => reply.readableDidRead || outgoing.end());
    });
    forwarded.on("error", () =>
      outgoing.headersSent ? outgoing.destroy() : outgoing.writeHead(502).end("Bad Gateway"),
    );
    outgoing.on("close", () => forwarded.destroy());
    incoming.pipe(forwarded);
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  proxy.url = `http://127.0.0.1:${listener.address().port}/prefix`;
  proxy.close = () => {
    listener.close();
    listener.closeAllConnections();
  };
  return proxy;
}
