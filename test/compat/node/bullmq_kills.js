// Keeps a queue busy, and prints "kill" whenever the server should be killed and started again.
const assert = require('node:assert/strict');
const { createInterface } = require('node:readline');
const { Queue, Worker } = require('bullmq');
const { until } = require('./waiting');

const JOBS_BETWEEN_KILLS = 100;
const PRODUCERS = 4;
const kills = Number(process.env.KILLS);
const connection = { port: Number(process.env.PORT) };
// A kill can cut off the reply that hands a job to a worker. By default BullMQ takes up to a minute to notice,
// and gives up on a job to which it happens twice.
const recovery = { lockDuration: 1000, stalledInterval: 500, maxStalledCount: 100 };

const added = [];
const completed = new Set();
const repeated = [];
let producing = true;

async function work(job) {
  if (completed.has(job.id)) repeated.push(job.id);
  if (job.data.n % 7 === 0 && job.attemptsMade === 0) throw new Error('the first attempt fails');
  return job.data.n ** 2;
}

// The ids are chosen here: a lost counter would otherwise give a lost job's id to another.
async function produce(queue, first) {
  for (let n = first; producing; n += PRODUCERS) {
    await until(async () => (await queue.count()) < JOBS_BETWEEN_KILLS);
    await queue.add('square', { n }, { jobId: `job-${n}`, attempts: 3, delay: n % 5 === 0 ? 50 : 0 });
    added.push(n);
  }
}

async function main() {
  const queue = new Queue('squares', { connection });
  const workers = [1, 2].map(() => new Worker('squares', work, { connection, concurrency: 4, ...recovery }));
  for (const worker of workers) worker.on('completed', (job) => completed.add(job.id));
  for (const part of [queue, ...workers]) part.on('error', () => {}); // every kill causes some
  const producers = Array.from({ length: PRODUCERS }, (_, first) => produce(queue, first));

  const restarts = createInterface(process.stdin)[Symbol.asyncIterator]();
  for (let kill = 0; kill < kills; ++kill) {
    const goal = completed.size + JOBS_BETWEEN_KILLS;
    await until(() => completed.size >= goal);
    console.log('kill');
    await restarts.next();
  }
  producing = false;
  await Promise.all(producers);
  await until(async () => (await queue.getJobCountByTypes('waiting', 'active', 'delayed')) === 0);

  const results = new Map((await queue.getCompleted()).map((job) => [job.data.n, job.returnvalue]));
  assert.deepEqual(added.filter((n) => results.get(n) !== n ** 2), [], 'acknowledged jobs were not done');
  assert.deepEqual(repeated, [], 'jobs ran again after their completion was acknowledged');
  await Promise.all([...workers, queue].map((part) => part.close()));
}

main();
