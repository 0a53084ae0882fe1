<?php
// Uses Symfony's tag-aware cache and its lock, and reports what they returned.

use Symfony\Component\Cache\Adapter\RedisAdapter;
use Symfony\Component\Cache\Adapter\RedisTagAwareAdapter;
use Symfony\Component\Lock\LockFactory;
use Symfony\Component\Lock\Store\RedisStore;

require_once 'Symfony/Component/Cache/autoload.php';
require_once 'Symfony/Component/Lock/autoload.php';

$connect = fn () => RedisAdapter::createConnection(getenv('REDIS_URL'));
$cache = new RedisTagAwareAdapter($connect(), 'shop');
$report = [];

// Each item keeps the number of the round that computed it.
$tags = ['apple' => ['fruit', 'red'], 'pear' => ['fruit'], 'brick' => ['red']];
$round = fn ($number) => array_map(fn ($key) => $cache->get($key, function ($item) use ($tags, $key, $number) {
    $item->tag($tags[$key])->expiresAfter(600);
    return $number;
}), array_keys($tags));

$report['computed'] = $round(1);
$report['cached'] = $round(2);
$report['succeeded'][] = $cache->invalidateTags(['red']);
$report['without_red'] = $round(3);
$report['succeeded'][] = $cache->delete('pear');
$report['without_pear'] = $round(4);
$report['succeeded'][] = $cache->clear();
$report['after_clear'] = $connect()->keys('*');

$lock = fn () => (new LockFactory(new RedisStore($connect())))->createLock('invoice');
[$mine, $theirs, $writer] = [$lock(), $lock(), $lock()];
$report['exclusive'] = [$mine->acquire(), $theirs->acquire(), $theirs->acquireRead()];
$mine->refresh();
$report['held'] = [$mine->isAcquired(), $theirs->isAcquired()];
$mine->release();
$report['shared'] = [$mine->acquireRead(), $theirs->acquireRead(), $writer->acquire()];
$mine->release();
$theirs->release();
$report['released'] = $writer->acquire();

echo json_encode($report);
