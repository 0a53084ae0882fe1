#include "test/bench/load/options.hpp"

#include <CLI/CLI.hpp>
#include <map>

namespace miftah::test {
namespace {

template <typename Enum>
void add_choice(CLI::App& app, const std::string& flag, Enum& target, const std::string& help,
                const std::map<std::string, Enum>& choices) {
  app.add_option(flag, target, help)->transform(CLI::CheckedTransformer(choices));
}

void add_request_flags(CLI::App& app, Requests& requests) {
  add_choice(app, "--dialect", requests.dialect, "The protocol; echo suits the floor server",
             {{"line", Dialect::Line},
              {"resp", Dialect::Resp},
              {"memcached", Dialect::Memcached},
              {"echo", Dialect::Echo}});
  add_choice(app, "--work", requests.work,
             "The request; all but set, mset, resize and miss need the keys set",
             {{"get", Work::Get},
              {"miss", Work::Miss},
              {"set", Work::Set},
              {"mix", Work::Mix},
              {"resize", Work::Resize},
              {"del", Work::Del},
              {"incr", Work::Incr},
              {"mget", Work::Mget},
              {"mset", Work::Mset},
              {"multi", Work::Multi},
              {"script", Work::Script}});
  add_choice(app, "--order", requests.order, "How keys are drawn; once is a shuffle, skewed is Zipf's law",
             {{"uniform", Order::Uniform},
              {"skewed", Order::Skewed},
              {"once", Order::Once},
              {"sequential", Order::Sequential}});
  app.add_option("--first", requests.first, "The number of the first key");
  app.add_option("--keys", requests.keys, "How many keys there are")->check(CLI::PositiveNumber);
  app.add_option("--size", requests.size, "Bytes in a value")
      ->check(CLI::Range(kSmallestValue, size_t{1} << 26));
  app.add_option("--max-size", requests.max_size, "Spread the sizes from --size to this");
  app.add_flag("--counters", requests.counters, "Values are numbers of --size digits, for incr");
  app.add_option("--reads", requests.reads, "The percentage of reads in a mix");
  app.add_option("--ttl", requests.ttl, "Seconds that a written key lives");
  app.add_option("--deadline", requests.deadline, "Unix milliseconds at which written keys expire (RESP)");
  app.add_option("--sha", requests.sha, "The hash of a loaded compare-and-delete script");
  app.add_option("--depth", requests.depth, "Requests in a batch")->check(CLI::PositiveNumber);
  app.add_option("--seed", requests.seed, "Seeds the choice of keys");
}

void add_template_flags(CLI::App& app, Requests& requests) {
  app.add_option(
         "--command", requests.commands,
         "A RESP command, in place of --work; several are taken in turn, with one draw for them all.\n"
         "{key} and {field} become eight digits, {number} a random number, {serial} the count of\n"
         "turns so far, and {value} a value. {number+9} adds 9. Double quotes keep a word together.\n"
         "Any reply but an error is accepted")
      ->allow_extra_args(false)
      ->excludes("--work");
  app.add_option("--fields", requests.fields,
                 "How many fields there are; with --order once or sequential, each pass takes the next")
      ->check(CLI::Range(uint32_t{1}, kAbsentKey));
  app.add_option("--numbers", requests.numbers, "{number} is below this")->check(CLI::PositiveNumber);
  app.add_flag("--hits", requests.hits, "Refuse a reply to --command that is null, empty or zero");
}

void add_listener_flags(CLI::App& app, Options& options) {
  auto* listeners = app.add_option("--listeners", options.listeners,
                                   "More connections, to which each request causes a reply. A run lasts\n"
                                   "until they have read them all");
  auto* listen = app.add_option("--listen", options.listening.commands,
                                "The command that a listener sends, and repeats after each reply");
  listen->expected(1)->needs(listeners);
  listeners->needs(listen);
  app.add_flag("--broadcast", options.listening.endless,
               "--listen is sent once, and each request reaches every listener instead of one")
      ->needs(listen);
}

}  // namespace

Options parse_options(int argc, char** argv) {
  Options options;
  CLI::App app{"Loads a server on this machine, checks every reply, and prints its figures as JSON."};
  app.option_defaults()->always_capture_default();
  add_request_flags(app, options.requests);
  add_template_flags(app, options.requests);
  add_listener_flags(app, options);
  app.add_option("--port", options.port, "The server's port on 127.0.0.1");
  app.add_option("--socket", options.socket, "The server's Unix socket, in place of the port");
  app.add_option("--connections", options.connections, "How many to open")->check(CLI::PositiveNumber);
  auto* batches = app.add_option("--batches", options.batches, "Batches in flight on each connection");
  batches->check(CLI::PositiveNumber);
  app.add_flag("--reconnect", options.reconnect, "A new connection for each batch")->excludes(batches);
  app.add_flag("--bystander", options.bystander, "Time single reads on one more connection");
  app.add_option("--seconds", options.seconds, "How long to measure, after a short warm-up");
  app.add_option("--count", options.count, "Send this many requests instead, with no warm-up");
  app.add_option("--server-pid", options.server_pid, "Report the CPU time of this process's threads");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error));
  }
  return options;
}

}  // namespace miftah::test
