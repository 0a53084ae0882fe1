const assert = require('node:assert/strict');
const { once } = require('node:events');
const { createServer } = require('node:http');
const { test } = require('node:test');
const { createAdapter, createShardedAdapter } = require('@socket.io/redis-adapter');
const { Server } = require('socket.io');
const { io: visit } = require('socket.io-client');
const { connect } = require('./libraries');
const { until } = require('./waiting');

// A server with one visitor. It shares nothing with another but the store.
async function serve(t, adapter) {
  const http = createServer().listen(0, '127.0.0.1');
  await once(http, 'listening');
  let server;
  t.after(() => server.close()); // before the connections that it unsubscribes on
  const [publisher, subscriber] = [await connect(t), await connect(t)];
  server = new Server(http, { adapter: adapter(publisher, subscriber) });
  const visitor = visit(`http://127.0.0.1:${http.address().port}`);
  t.after(() => visitor.close());
  const [[socket]] = await Promise.all([once(server, 'connection'), once(visitor, 'connect')]);
  await subscriber.ping(); // its subscriptions were sent earlier
  return { server, visitor, socket, subscriber };
}

for (const adapter of [createAdapter, createShardedAdapter]) {
  test(`two servers act as one through ${adapter.name}`, async (t) => {
    const [here, there] = [await serve(t, adapter), await serve(t, adapter)];
    assert.equal(await here.server.of('/').adapter.serverCount(), 2);
    await there.socket.join('room');
    await there.subscriber.ping();

    const heard = [];
    there.visitor.on('news', (item) => heard.push(item));
    const items = [...Array(200).keys(), Buffer.from([0, 13, 10, 255]), 'x'.repeat(200_000)];
    here.server.to('elsewhere').emit('news', 'not for this visitor');
    for (const item of items) here.server.to('room').emit('news', item);
    await until(() => heard.length >= items.length);
    assert.deepEqual(heard, items);

    const ids = (await here.server.fetchSockets()).map(({ id }) => id);
    assert.deepEqual(ids.toSorted(), [here.visitor.id, there.visitor.id].toSorted());
    there.server.on('double', (n, answer) => answer(2 * n));
    assert.deepEqual(await here.server.serverSideEmitWithAck('double', 21), [42]);
    here.server.in('room').disconnectSockets();
    await once(there.visitor, 'disconnect');
    assert.ok(here.visitor.connected);
  });
}
