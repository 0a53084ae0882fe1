// Writes through ioredis in its Sentinel mode, and prints each write that was acknowledged.
const { setTimeout: sleep } = require('node:timers/promises');
const Redis = require('ioredis');

const { PORTS, NAME, LANES, MOST_WRITES, REST, TIMEOUT } = process.env;

// As in failover_load.py: even numbers are plain writes, and odd ones transactions.
async function write(client, name, number) {
  if (number % 2 === 0) return (await client.set(`plain:${name}`, name)) === 'OK';
  const results = await client.multi().rpush('order', name).hincrby('times', name, 1).sadd('seen', name).exec();
  return results.every(([error]) => !error);
}

async function keepWriting(writer) {
  const sentinels = PORTS.split(',').map((port) => ({ host: '127.0.0.1', port: Number(port) }));
  const client = new Redis({ sentinels, name: NAME, socketTimeout: TIMEOUT * 1000 });
  client.on('error', () => {}); // it reconnects by itself
  for (let number = 0; number < MOST_WRITES; number++) {
    await sleep(REST * 1000);
    if (await write(client, `${writer}:${number}`, number).catch(() => false)) console.log(writer, number);
  }
  client.disconnect();
}

for (let lane = 0; lane < LANES; lane++) keepWriting(`ioredis-${lane}`);
