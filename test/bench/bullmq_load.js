// Takes JOBS jobs through a BullMQ queue on PORT, and prints the seconds that it took.
const assert = require('node:assert/strict');
const { Queue, Worker } = require('bullmq');

const AT_ONCE = 50;
const jobs = Number(process.env.JOBS);
const connection = { port: Number(process.env.PORT) };

async function main() {
  const queue = new Queue('bench', { connection });
  const worker = new Worker('bench', async ({ data }) => data.n, { connection, concurrency: AT_ONCE });
  await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);
  let [added, completed] = [0, 0];
  const finished = new Promise((resolve, reject) => {
    worker.on('completed', () => ++completed === jobs && resolve()).on('error', reject);
  });
  const produce = async () => {
    while (added < jobs) await queue.add('job', { n: added++ });
  };
  const start = performance.now();
  await Promise.all([finished, ...Array.from({ length: AT_ONCE }, produce)]);
  console.log((performance.now() - start) / 1000);
  assert.equal(await queue.getCompletedCount(), jobs);
  await Promise.all([worker.close(), queue.close()]);
}

main();
