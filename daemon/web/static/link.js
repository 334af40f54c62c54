// Requests to the page's server, over one websocket that is opened again as needed.

const PATIENCE_MS = 12000;

const waiting = new Map();
let connection = null;

/** Send a request (see bridge.py), and resolve to its result. A refusal has the bus's `code`. */
export async function ask(type, fields = {}) {
  const socket = await (connection ??= connect());
  const id = crypto.randomUUID();
  const timer = setTimeout(() => drop(socket), PATIENCE_MS);
  try {
    return await new Promise((resolve, reject) => {
      waiting.set(id, { resolve, reject });
      socket.send(JSON.stringify({ ...fields, type, id }));
    });
  } finally {
    clearTimeout(timer);
    waiting.delete(id);
  }
}

function connect() {
  const socket = new WebSocket(new URL("socket", location.href.replace(/^http/, "ws")));
  return new Promise((resolve, reject) => {
    socket.onopen = () => resolve(socket);
    socket.onclose = () => reject(drop(socket));
    socket.onmessage = ({ data }) => {
      const { id, result, error, code } = JSON.parse(data);
      if (error) waiting.get(id)?.reject(Object.assign(new Error(error), { code }));
      else waiting.get(id)?.resolve(result);
    };
  });
}

function drop(socket) {
  const error = new Error(
    "The page's server does not answer. If `beliefscan web` was restarted, open its new address.",
  );
  socket.onclose = null;
  socket.close();
  connection = null;
  for (const { reject } of waiting.values()) reject(error);
  return error;
}
