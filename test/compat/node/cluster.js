// The cluster client of the library that LIBRARY names, with its default settings.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { connectToCluster, isNodeRedis } = require('./libraries');
const { until } = require('./waiting');

const keys = Array.from({ length: 100 }, (_, n) => `key:${n}`);

test('values are stored and read across shards', async (t) => {
  const client = await connectToCluster(t);
  await Promise.all(keys.map((key) => client.set(key, key)));
  assert.deepEqual(await Promise.all(keys.map((key) => client.get(key))), keys);
});

test('transactions and scripts work within a tag', async (t) => {
  const client = await connectToCluster(t);
  const script = "return redis.call('get', KEYS[1]) + redis.call('get', KEYS[2])";
  for (const tag of ['a', 'b', 'c']) {
    const pair = [`{${tag}}1`, `{${tag}}2`];
    await client.multi().set(pair[0], '3').set(pair[1], '4').exec();
    assert.equal(await (isNodeRedis ? client.eval(script, { keys: pair }) : client.eval(script, 2, ...pair)), 7);
  }
});

test('a blocked client is served', async (t) => {
  const [waiter, pusher] = [await connectToCluster(t), await connectToCluster(t)];
  const popped = waiter[isNodeRedis ? 'blPop' : 'blpop']('jobs', 0);
  await pusher[isNodeRedis ? 'rPush' : 'rpush']('jobs', 'one');
  assert.deepEqual(Object.values(await popped), ['jobs', 'one']);
});

test('a subscriber hears each message once, whichever shard took it', async (t) => {
  const [subscriber, publisher] = [await connectToCluster(t), await connectToCluster(t)];
  const heard = [];
  if (isNodeRedis) {
    await subscriber.subscribe('news', (message) => heard.push(message));
  } else {
    await subscriber.on('message', (_, message) => heard.push(message)).subscribe('news');
  }
  for (const key of keys) await publisher.publish('news', key);
  await until(() => heard.length >= keys.length);
  assert.deepEqual(heard.toSorted(), keys.toSorted());
});
