// Counts through a cluster client, in the shard of TAG, until it finds the key that marks a failover as over.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { connectToCluster } = require('./libraries');
const { until } = require('./waiting');

test('no acknowledged write is lost', async (t) => {
  const client = await connectToCluster(t);
  client.on('error', () => {});
  const counter = `{${process.env.TAG}}${process.env.LIBRARY}`;
  let acknowledged = await client.incr(counter);
  await until(async () => {
    const count = await client.incr(counter).catch(() => null);
    if (count === null) return false;
    assert.ok(count > acknowledged);
    acknowledged = count;
    return client.get(`{${process.env.TAG}}failed-over`).catch(() => null);
  });
  assert.equal(await client.incr(counter), acknowledged + 1);
});
