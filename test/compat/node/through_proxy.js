const assert = require('node:assert/strict');
const { test } = require('node:test');
const { RateLimiterRedis, RateLimiterRes } = require('rate-limiter-flexible');
const { connect, isNodeRedis } = require('./libraries');

// The settings that docs/sharding.md gives.
const settings = isNodeRedis
  ? { RESP: 2, disableClientInfo: true }
  : { protocol: 2, disableClientInfo: true, enableReadyCheck: false };
const keys = Array.from({ length: 100 }, (_, n) => `key:${n}`);

test('values are stored and read across shards', async (t) => {
  const client = await connect(t, settings);
  await Promise.all(keys.map((key) => client.set(key, key)));
  assert.deepEqual(await (isNodeRedis ? client.mGet(keys) : client.mget(keys)), keys);
});

test('rate-limiter-flexible limits keys on every shard', async (t) => {
  const storeClient = await connect(t, settings);
  const limiter = new RateLimiterRedis({ storeClient, useRedisPackage: isNodeRedis, points: 1, duration: 600 });
  for (const key of keys) {
    assert.equal((await limiter.consume(key)).remainingPoints, 0);
    await assert.rejects(limiter.consume(key), (reason) => reason instanceof RateLimiterRes);
  }
});
