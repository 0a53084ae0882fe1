<?php
// Wires Laravel's components together with the settings that a new application has.

use Illuminate\Container\Container;
use Illuminate\Support\Fluent;

foreach (['Bus', 'Cache', 'Events', 'Queue', 'Redis'] as $component) {
    require_once "Illuminate/$component/autoload.php";
}

$app = Container::getInstance();
$app->instance(Illuminate\Contracts\Container\Container::class, $app);
$app->instance('config', new Fluent([
    'cache.default' => 'redis',
    'cache.prefix' => 'laravel_cache',
    'cache.stores.redis' => ['driver' => 'redis', 'connection' => 'cache', 'lock_connection' => 'default'],
    'queue.default' => 'redis',
    'queue.connections.redis' => [
        'driver' => 'redis',
        'connection' => 'default',
        'queue' => 'default',
        'retry_after' => 90,
        'block_for' => (int) getenv('BLOCK_FOR') ?: null,
    ],
]));
$app->instance('redis', new Illuminate\Redis\RedisManager($app, 'phpredis', [
    'options' => ['prefix' => 'laravel_database_'],
    'default' => ['url' => getenv('REDIS_URL'), 'database' => 0],
    'cache' => ['url' => getenv('REDIS_URL'), 'database' => 1],
]));
$app->instance('events', new Illuminate\Events\Dispatcher($app));
$app->alias('events', Illuminate\Contracts\Events\Dispatcher::class);
$app->instance(Illuminate\Contracts\Bus\Dispatcher::class, new Illuminate\Bus\Dispatcher($app));
$app->instance('cache', new Illuminate\Cache\CacheManager($app));
$app->instance('queue', new Illuminate\Queue\QueueManager($app));
$app['queue']->addConnector('redis', fn () => new Illuminate\Queue\Connectors\RedisConnector($app['redis']));

return $app;
