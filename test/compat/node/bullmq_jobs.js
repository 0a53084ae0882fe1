const assert = require('node:assert/strict');
const { once } = require('node:events');
const { after, test } = require('node:test');
const { FlowProducer, Queue, QueueEvents, Worker } = require('bullmq');
const { Cluster } = require('ioredis');
const { until } = require('./waiting');

const port = Number(process.env.PORT);
const isCluster = 'CLUSTER' in process.env;
// In a cluster, a tag in the prefix keeps a queue's keys in one slot.
const options = isCluster
  ? { connection: new Cluster([{ port }], { redisOptions: { maxRetriesPerRequest: null } }), prefix: '{bull}' }
  : { connection: { port } };
if (isCluster) after(() => options.connection.disconnect());

// A queue, its events and two workers, for the length of one test.
async function open(t, name, processor) {
  const queue = new Queue(name, options);
  const events = new QueueEvents(name, { ...options, lastEventId: '0' });
  const workers = [new Worker(name, processor, options), new Worker(name, processor, options)];
  const parts = [...workers, events, queue];
  const errors = [];
  for (const part of parts) part.on('error', (error) => errors.push(error));
  t.after(async () => {
    await Promise.all(parts.map((part) => part.close()));
    assert.deepEqual(errors, []);
  });
  await Promise.all(parts.map((part) => part.waitUntilReady()));
  return { queue, events };
}

test('two workers do each job once, and its result comes back', async (t) => {
  const runs = [];
  const { queue, events } = await open(t, 'squares', async ({ data }) => {
    runs.push(data.n);
    return data.n ** 2;
  });
  const numbers = [...Array(100).keys()];
  const jobs = await queue.addBulk(numbers.map((n) => ({ name: 'square', data: { n } })));
  for (const job of jobs) assert.equal(await job.waitUntilFinished(events), job.data.n ** 2);
  assert.deepEqual(runs.toSorted((a, b) => a - b), numbers);
  assert.equal((await queue.getWorkers()).length, 2);
  assert.equal((await queue.clean(0, 1000, 'completed')).length, 100);
});

test('a delayed job waits for its time', async (t) => {
  const { queue, events } = await open(t, 'reminders', async () => Date.now());
  const distant = await queue.add('distant', {}, { delay: 3_600_000 });
  const near = await queue.add('near', {}, { delay: 300 });
  assert.ok((await near.waitUntilFinished(events)) >= near.timestamp + 300);
  assert.equal(await distant.getState(), 'delayed');
  await distant.promote();
  await distant.waitUntilFinished(events);
});

test('a failing job is retried until it succeeds or has no attempts left', async (t) => {
  const { queue, events } = await open(t, 'mail', async ({ attemptsMade }) => {
    if (attemptsMade < 2) throw new Error(`refusal ${attemptsMade}`);
    return 'sent';
  });
  const backoff = { type: 'exponential', delay: 50 };
  const patient = await queue.add('patient', {}, { attempts: 3, backoff });
  const hasty = await queue.add('hasty', {}, { attempts: 2, backoff });
  await assert.rejects(hasty.waitUntilFinished(events), /refusal 1/);
  assert.equal(await patient.waitUntilFinished(events), 'sent');
  assert.equal((await queue.getJob(patient.id)).attemptsMade, 3);
  assert.deepEqual(await queue.getJobCounts('completed', 'failed'), { completed: 1, failed: 1 });
});

test('a paused queue keeps its jobs, and resumes with the most urgent', async (t) => {
  const started = [];
  const { queue } = await open(t, 'urgent', async ({ opts }) => started.push(opts.priority));
  await queue.setGlobalConcurrency(1);
  await queue.pause();
  for (const priority of [3, 1, 2]) await queue.add('job', {}, { priority });
  assert.deepEqual(started, []);
  await queue.resume();
  await until(() => started.length === 3);
  assert.deepEqual(started, [1, 2, 3]);
});

test('a parent job gets the results of its children', async (t) => {
  const { events } = await open(t, 'sums', async (job) => job.data?.n ?? Object.values(await job.getChildrenValues()));
  const flows = new FlowProducer(options);
  t.after(() => flows.close());
  const children = [1, 2, 3].map((n) => ({ name: 'part', queueName: 'sums', data: { n } }));
  const { job } = await flows.add({ name: 'whole', queueName: 'sums', children });
  assert.deepEqual((await job.waitUntilFinished(events)).toSorted(), [1, 2, 3]);
});

test('a scheduler repeats its job, and progress is reported', async (t) => {
  const { queue, events } = await open(t, 'ticks', (job) => job.updateProgress(50));
  const progress = once(events, 'progress');
  await queue.upsertJobScheduler('tick', { every: 100, limit: 3 });
  assert.equal((await progress)[0].data, 50);
  await until(async () => (await queue.getCompletedCount()) === 3);
});
