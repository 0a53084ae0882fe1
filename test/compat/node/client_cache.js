const assert = require('node:assert/strict');
const { test } = require('node:test');
const { BasicClientSideCache } = require('redis');
const { connect } = require('./libraries');
const { until } = require('./waiting');

async function open(t) {
  const cache = new BasicClientSideCache();
  return { cache, reader: await connect(t, { clientSideCache: cache }), writer: await connect(t) };
}

test('a read is served locally until another client writes its key', async (t) => {
  const { cache, reader, writer } = await open(t);
  await writer.mSet({ price: '1', other: '1' });
  assert.equal(await reader.get('price'), '1');
  await writer.set('other', '2');
  await reader.ping(); // any invalidation comes before this reply
  assert.equal(await reader.get('price'), '1');
  assert.equal(cache.stats().hitCount, 1);
  await writer.set('price', '2');
  await until(() => cache.size() === 0);
  assert.equal(await reader.get('price'), '2');
});

test('a client sees its own writes', async (t) => {
  const { reader } = await open(t);
  assert.equal(await reader.hGet('user', 'name'), null);
  await reader.hSet('user', 'name', 'Amal');
  await reader.ping();
  assert.equal(await reader.hGet('user', 'name'), 'Amal');
});

const removals = {
  deletion: (writer) => writer.del('b'),
  expiry: (writer) => writer.pExpire('b', 20),
  'a script': (writer) => writer.eval("return redis.call('del', KEYS[1])", { keys: ['b'] }),
  'a flush': (writer) => writer.flushAll(),
};
for (const [cause, remove] of Object.entries(removals)) {
  test(`a key removed by ${cause} leaves the cache`, async (t) => {
    const { reader, writer } = await open(t);
    await writer.mSet({ a: '1', b: '2' });
    assert.deepEqual(await reader.mGet(['a', 'b']), ['1', '2']);
    await remove(writer);
    await until(async () => (await reader.mGet(['a', 'b']))[1] === null);
  });
}
