<?php
// With the argument "work", runs the worker behind `artisan queue:work`.
// Without, queues jobs and reports what happened.

use Illuminate\Container\Container;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Queue\InteractsWithQueue;
use Illuminate\Queue\Worker;
use Illuminate\Queue\WorkerOptions;

$app = require __DIR__ . '/laravel.php';

function record(string $list, $result): void
{
    Container::getInstance()['redis']->rpush($list, $result);
}

class Square
{
    public function __construct(public string $list, public int $number) {}

    public function handle(): void
    {
        record($this->list, $this->number ** 2);
    }
}

class Doomed
{
    use InteractsWithQueue;

    public $tries = 3;

    public function handle(): void
    {
        throw new RuntimeException("attempt {$this->attempts()}");
    }

    public function failed(Throwable $error): void
    {
        record('failed', $error->getMessage());
    }
}

class RecordErrors implements ExceptionHandler
{
    public function report(Throwable $error) { record('errors', $error->getMessage()); }
    public function shouldReport(Throwable $error) { return true; }
    public function render($request, Throwable $error) { throw $error; }
    public function renderForConsole($output, Throwable $error) { throw $error; }
}

if (($argv[1] ?? '') === 'work') {
    $worker = new Worker($app['queue'], $app['events'], new RecordErrors(), fn () => false);
    exit($worker->setCache($app['cache']->store())->daemon('redis', 'default', new WorkerOptions()));
}

$queue = $app['queue']->connection();
$queue->push(new Doomed());
$queue->bulk(array_map(fn ($number) => new Square('now', $number), range(0, 19)));
$queue->later(1, new Square('later', 7));
while ($queue->size() > 0) {
    usleep(50000);
}

$lists = ['now', 'later', 'errors', 'failed'];
echo json_encode(array_combine($lists, array_map(fn ($list) => $app['redis']->lrange($list, 0, -1), $lists)));
