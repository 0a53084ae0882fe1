const assert = require('node:assert/strict');
const { readFileSync } = require('node:fs');
const { test } = require('node:test');
const { createClient } = require('redis');

test('values of any size pass over TLS', async (t) => {
  const socket = { host: '127.0.0.1', port: Number(process.env.PORT), tls: true, ca: readFileSync(process.env.CA) };
  const client = await createClient({ socket }).connect();
  t.after(() => client.close());
  const values = [1, 16384, 300000].map((size) => 'n'.repeat(size));
  await Promise.all(values.map((value, index) => client.set(`node:${index}`, value)));
  assert.deepEqual(await client.mGet(['node:0', 'node:1', 'node:2']), values);
});
