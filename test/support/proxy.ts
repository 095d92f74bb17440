import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { connect } from 'node:net';

/** An HTTP proxy that wants a login. Whatever name is asked for, it leads only to the lab's server at `gateway`. */
export async function startProxy(gateway, login) {
  const clients = [];
  const admits = ({ headers, url }) => {
    const isKnown = headers['proxy-authorization'] === `Basic ${btoa(login)}`;
    if (isKnown) clients.push(`${headers['user-agent']} ${url}`);
    return isKnown;
  };
  const server = createServer((incoming, response) => {
    if (!admits(incoming)) return void response.writeHead(407, { 'Proxy-Authenticate': 'Basic' }).end();
    const onward = request({ host: gateway, path: new URL(incoming.url).pathname }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    onward.on('error', () => response.destroy()).end();
  });
  const tunnels = new Set();
  server.on('connect', (incoming, socket) => {
    tunnels.add(socket.on('error', () => undefined));
    if (!admits(incoming)) return void socket.end('HTTP/1.1 407 Login needed\r\nProxy-Authenticate: Basic\r\n\r\n');
    const onward = connect(443, gateway, () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
    onward.on('error', () => socket.destroy());
    socket
      .on('close', () => onward.destroy())
      .pipe(onward)
      .pipe(socket);
  });
  await once(server.listen(0, gateway), 'listening');
  return {
    url: `http://${login}@${gateway}:${server.address().port}`,
    /** The user agent and the target of each request. */
    clients,
    stop() {
      for (const socket of tunnels) socket.destroy();
      server.close().closeAllConnections();
    },
  };
}
