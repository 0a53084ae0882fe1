<?php
// Uses Laravel's tagged cache, lock and throttles, and reports what they returned.

$app = require __DIR__ . '/laravel.php';
$cache = $app['cache']->store();
$report = [];

$cache->tags(['people', 'artists'])->put('john', 'painter', 600);
$cache->tags(['people', 'authors'])->forever('anne', 'poet');
$read = fn () => [
    $cache->tags(['people', 'artists'])->get('john'),
    $cache->tags(['people', 'authors'])->get('anne'),
];
$report['tagged'] = $read();
$cache->tags('authors')->flush();
$report['without_authors'] = $read();
$cache->tags('people')->flush();
$report['without_people'] = $read();
// A flush also renames the tag, so a miss alone does not show that the values were deleted.
$report['left_behind'] = preg_grep('/john|anne/', $app['redis']->connection('cache')->keys('*'));

[$mine, $theirs] = [$cache->lock('report', 60), $cache->lock('report', 60)];
$report['lock'] = [$mine->get(), $theirs->get(), $theirs->release(), $mine->release(), $theirs->get()];

// The `throttle` middleware counts with RateLimiter, and its Redis variant with throttle().
$limiter = new Illuminate\Cache\RateLimiter($cache);
$throttle = $app['redis']->throttle('mail')->allow(3)->every(600)->block(0);
for ($attempt = 0; $attempt < 5; ++$attempt) {
    $report['rate_limiter'][] = $limiter->attempt('login', 3, fn () => true, 600);
    $report['throttle'][] = $throttle->then(fn () => true, fn () => false);
}

$funnel = fn ($work) => $app['redis']->funnel('export')->limit(1)->block(0)->then($work, fn () => 'busy');
$report['funnel'] = [$funnel(fn () => $funnel(fn () => 'entered')), $funnel(fn () => 'entered')];

echo json_encode($report);
