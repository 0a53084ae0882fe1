const { setTimeout: sleep } = require('node:timers/promises');

// The test that started this program ends it if the condition never holds.
async function until(condition) {
  while (!(await condition())) await sleep(10);
}

module.exports = { until };
