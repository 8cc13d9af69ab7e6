// Stands between the server and PostgreSQL, to cut a connection after a commit and before its reply.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { scratch } from "../support/node/server.mjs";

const SOCKET = ".s.PGSQL.5432";
const READY_FOR_QUERY = Buffer.from("Z\0\0\0\x05I", "latin1");

export class Relay {
  #onCut = null;

  /** Gives the URL of the same database through the relay. */
  async open(url) {
    const [start, target] = url.split("host=");
    const folder = scratch("relay");
    this.listener = createServer((server) => this.#join(server, connect(`${target}/${SOCKET}`)));
    await once(this.listener.listen(`${folder}/${SOCKET}`), "listening");
    return `${start}host=${folder}`;
  }

  #join(server, database) {
    let doomed = null;
    const drop = () => {
      server.destroy();
      database.destroy();
      doomed?.();
    };
    for (const side of [server, database]) side.on("error", drop).on("close", drop);
    server.on("data", (bytes) => {
      if (this.#onCut && bytes.includes("write_processes")) [doomed, this.#onCut] = [this.#onCut, null];
      database.write(bytes);
    });
    database.on("data", (bytes) => {
      if (!doomed) server.write(bytes);
      else if (bytes.includes(READY_FOR_QUERY)) drop();
    });
  }

  /** Resolves once the next commit has lost its reply. */
  cutNextCommit() {
    return new Promise((resolve) => {
      this.#onCut = resolve;
    });
  }

  close() {
    this.listener.close();
  }
}
