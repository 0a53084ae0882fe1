# Sidekiq's worker loads the jobs from this file. Run as a program, it queues them and reports what happened.
require "sidekiq"
require "sidekiq/api"

class Square
  include Sidekiq::Worker

  def perform(list, number)
    Sidekiq.redis { |redis| redis.rpush(list, number * number) }
  end
end

class Flaky
  include Sidekiq::Worker

  def perform
    raise "the first attempt fails" if Sidekiq.redis { |redis| redis.incr("attempts") } == 1
  end
end

class Doomed
  include Sidekiq::Worker
  sidekiq_options retry: 0

  def perform
    raise "no such customer"
  end
end

def wait_until
  sleep 0.1 until yield
end

def squares(list)
  Sidekiq.redis { |redis| redis.lrange(list, 0, -1) }.map(&:to_i).sort
end

unless Sidekiq.server?
  wait_until { Sidekiq::ProcessSet.new.size == 1 }
  10.times { |number| Square.perform_async("now", number) }
  Square.perform_bulk((10...20).map { |number| ["now", number] })
  Square.perform_in(1, "later", 7)
  Flaky.perform_async
  Doomed.perform_async

  # The first retry would come after 15 s or more, so do as the dashboard's "Retry now" does.
  wait_until { Sidekiq::RetrySet.new.size == 1 }
  Sidekiq::RetrySet.new.retry_all

  # The worker publishes its counts with each heartbeat.
  wait_until { Sidekiq::Stats.new.processed >= 24 }
  stats = Sidekiq::Stats.new
  puts JSON.generate(
    now: squares("now"),
    later: squares("later"),
    attempts: Sidekiq.redis { |redis| redis.get("attempts") },
    dead: Sidekiq::DeadSet.new.map { |job| job["error_message"] },
    processed: stats.processed,
    failed: stats.failed,
    waiting: stats.enqueued + stats.scheduled_size + stats.retry_size
  )
end
