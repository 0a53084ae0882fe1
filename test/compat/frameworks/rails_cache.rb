# Uses Rails' cache store, which turns a refused command into a miss, and reports what it returned.
require "json"
require "active_support"
require "active_support/core_ext/numeric/time"

cache = ActiveSupport::Cache.lookup_store(:redis_cache_store, url: ENV.fetch("REDIS_URL"), namespace: "shop")
report = {}

report[:fetched] = %w[first second].map { |text| cache.fetch("page", expires_in: 1.hour) { text } }
report[:added] = %w[page banner].map { |key| cache.write(key, "new", unless_exist: true) }

cache.write("large", "compressed " * 10_000)
report[:large] = cache.read("large").size

cache.write_multi({ "user/1" => { name: "Ada" }, "user/2" => { name: "Bo" } })
report[:users] = cache.fetch_multi("user/1", "user/2", "user/3") { { name: "nobody" } }.values
cache.delete_matched("user/*")
report[:after_delete] = cache.read_multi("user/1", "user/2", "user/3", "page")

Array.new(4) { Thread.new { 25.times { cache.increment("visits", 1, expires_in: 1.hour) } } }.each(&:join)
report[:visits] = cache.decrement("visits", 10)

report[:brief] = cache.write("brief", 1, expires_in: 0.05.seconds)
sleep 0.02 while cache.redis.exists?("shop:brief")

cache.redis.set("outside", "the namespace")
cache.clear
report[:after_clear] = cache.redis.keys

puts JSON.generate(report)
