// Connects with the library that LIBRARY names, to PORT, for the length of one test.
const Redis = require('ioredis');
const { createClient, createCluster } = require('redis');

const port = Number(process.env.PORT);
const isNodeRedis = process.env.LIBRARY === 'node-redis';

async function connect(test, settings = {}) {
  const client = isNodeRedis
    ? await createClient({ url: `redis://localhost:${port}`, ...settings }).connect()
    : new Redis({ port, ...settings });
  test.after(() => (isNodeRedis ? client.close() : client.disconnect()));
  return client;
}

async function connectToCluster(test) {
  const client = isNodeRedis
    ? await createCluster({ rootNodes: [{ url: `redis://127.0.0.1:${port}` }] }).connect()
    : new Redis.Cluster([{ port }]);
  test.after(() => (isNodeRedis ? client.destroy() : client.disconnect()));
  return client;
}

module.exports = { connect, connectToCluster, isNodeRedis };
