// Connects with the library that LIBRARY names, to PORT, for the length of one test.
const Redis = require('ioredis');
const { createClient } = require('redis');

const port = Number(process.env.PORT);
const isNodeRedis = process.env.LIBRARY === 'node-redis';

async function connect(test, settings = {}) {
  const client = isNodeRedis
    ? await createClient({ url: `redis://localhost:${port}`, ...settings }).connect()
    : new Redis({ port, ...settings });
  test.after(() => (isNodeRedis ? client.close() : client.disconnect()));
  return client;
}

module.exports = { connect, isNodeRedis };
