const assert = require('node:assert/strict');
const { test } = require('node:test');
const { RateLimiterRedis, RateLimiterRes } = require('rate-limiter-flexible');
const { connect, isNodeRedis } = require('./libraries');

const times = (count, job) => Array.from({ length: count }, (_, index) => job(index));

test('the connection speaks RESP3', async (t) => {
  const client = await connect(t);
  const list = await (isNodeRedis ? client.sendCommand(['CLIENT', 'LIST']) : client.client('LIST'));
  assert.match(String(list), /resp=3/);
});

test('a session is stored, read and ended', async (t) => {
  const client = await connect(t);
  const session = JSON.stringify({ greeting: 'مرحبا\r\n' });
  const lifetime = isNodeRedis ? [{ expiration: { type: 'EX', value: 600 } }] : ['EX', 600];
  assert.equal(await client.set('session', session, ...lifetime), 'OK');
  assert.equal(await client.get('session'), session);
  assert.ok((await client.ttl('session')) > 0);
  assert.equal(await client.del('session'), 1);
  assert.equal(await client.get('session'), null);
});

test('pipelined increments answer in order', async (t) => {
  const client = await connect(t);
  assert.deepEqual(await Promise.all(times(2000, () => client.incr('hits'))), times(2000, (n) => n + 1));
});

test('a transaction runs unless its watched key changed', async (t) => {
  const [client, rival] = [await connect(t), await connect(t)];
  const replies = await client.multi().set('stock', '5').decr('stock').exec();
  assert.deepEqual(replies, isNodeRedis ? ['OK', 4] : [[null, 'OK'], [null, 4]]);
  await client.watch('stock');
  await rival.decr('stock');
  const aborted = client.multi().set('stock', '100').exec();
  if (isNodeRedis) await assert.rejects(aborted, /watched keys/);
  else assert.equal(await aborted, null);
  assert.equal(await client.get('stock'), '3');
});

test('a scan finds every key', async (t) => {
  const client = await connect(t);
  await Promise.all(times(3000, (n) => client.set(`item:${n}`, 'x')));
  const pages = isNodeRedis ? client.scanIterator({ MATCH: 'item:*' }) : client.scanStream({ match: 'item:*' });
  assert.equal(new Set((await Array.fromAsync(pages)).flat()).size, 3000);
});

test('rate-limiter-flexible admits exactly its quota from eight connections', async (t) => {
  const clients = await Promise.all(times(8, () => connect(t)));
  const limiters = clients.map(
    (storeClient) => new RateLimiterRedis({ storeClient, useRedisPackage: isNodeRedis, points: 50, duration: 600 }),
  );
  const outcomes = await Promise.allSettled(times(200, (n) => limiters[n % 8].consume('user')));
  const refusals = outcomes.filter(({ status }) => status === 'rejected');
  assert.equal(refusals.length, 150);
  for (const { reason } of refusals) assert.ok(reason instanceof RateLimiterRes && reason.msBeforeNext > 0, reason);
  assert.equal((await limiters[0].get('user')).consumedPoints, 200);
  assert.ok(await limiters[0].delete('user'));
  assert.equal((await limiters[1].consume('user')).remainingPoints, 49);
});
