// The subcommands of CLIENT for caching on the client's side.

#include <fmt/format.h>

#include "protocol/commands/commands.hpp"
#include "protocol/messaging/messaging.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

using Options = Tracking::Options;
using Prefixes = Tracking::Prefixes;

struct Request {
  Options options;
  bool broadcast = false;
  std::pmr::vector<std::string_view> prefixes;
};

Tracking& tracking_of(const Call& call) {
  return call.service.messaging().tracking;
}

// The next four return an error, or nothing.

std::string_view read_redirect(const Call& call, std::string_view word, Options& options) {
  if (options.redirect != 0) return "ERR A client can only redirect to a single other client";
  const std::optional<std::int64_t> id = parse_integer(word);
  if (!id) return kNotAnInteger;
  options.redirect = *id;
  if (tracking_of(call).prepare_redirect(options.redirect)) return {};
  return "ERR The client ID you want redirect to does not exist";
}

std::string_view read_request(const Call& call, Request& request) {
  for (std::size_t at = 3; at < call.args.size(); ++at) {
    const std::string_view word = call.args[at];
    const bool has_value = at + 1 < call.args.size();
    if (is_word(word, "redirect") && has_value) {
      const std::string_view error = read_redirect(call, call.args[++at], request.options);
      if (!error.empty()) return error;
    } else if (is_word(word, "prefix") && has_value) {
      request.prefixes.push_back(call.args[++at]);
    } else if (is_word(word, "bcast")) {
      request.broadcast = true;
    } else if (is_word(word, "optin")) {
      request.options.opt_in = true;
    } else if (is_word(word, "optout")) {
      request.options.opt_out = true;
    } else if (is_word(word, "noloop")) {
      request.options.no_loop = true;
    } else {
      return kSyntaxError;
    }
  }
  request.options.on = is_word(call.args[2], "on");
  return request.options.on || is_word(call.args[2], "off") ? std::string_view() : kSyntaxError;
}

std::string check_modes(const Request& request, const Options& before) {
  const auto no_switch = [](std::string_view what) {
    return fmt::format(
        "ERR You can't switch {} before disabling tracking for this client, and then re-enabling it with a "
        "different mode.",
        what);
  };
  const Options& options = request.options;
  if (!request.broadcast && !request.prefixes.empty())
    return "ERR PREFIX option requires BCAST mode to be enabled";
  if (before.on && request.broadcast != (before.prefixes != nullptr)) return no_switch("BCAST mode on/off");
  if (request.broadcast && (options.opt_in || options.opt_out))
    return "ERR OPTIN and OPTOUT are not compatible with BCAST";
  if (options.opt_in && options.opt_out) return "ERR You can't specify both OPTIN mode and OPTOUT mode";
  if ((options.opt_in && before.opt_out) || (options.opt_out && before.opt_in))
    return no_switch("OPTIN/OPTOUT mode");
  return {};
}

const std::pmr::string* overlap_of(std::string_view prefix, const Prefixes& prefixes) {
  if (const std::pmr::string* shorter = prefix_of(prefix, prefixes)) return shorter;
  const auto longer = prefixes.lower_bound(prefix);
  return longer != prefixes.end() && longer->starts_with(prefix) ? &*longer : nullptr;
}

// The new prefixes join those that the client has.
std::string join_prefixes(Memory& memory, Request& request, const Options& before) {
  constexpr std::string_view kOverlap =
      "ERR Prefix '{}' overlaps with {} prefix '{}'. Prefixes for a single client must not overlap.";
  const auto all = std::make_shared<Prefixes>(&memory);
  for (const std::string_view prefix : request.prefixes) {
    if (const auto* other = before.prefixes ? overlap_of(prefix, *before.prefixes) : nullptr)
      return fmt::format(kOverlap, printable(prefix), "an existing", printable(*other));
    if (const auto* other = overlap_of(prefix, *all))
      return fmt::format(kOverlap, printable(*other), "another provided", printable(prefix));
    all->emplace(prefix);
  }
  if (all->empty()) all->emplace();
  if (before.prefixes) all->insert(before.prefixes->begin(), before.prefixes->end());
  request.options.prefixes = all;
  return {};
}

void client_tracking(const Call& call) {
  Memory& memory = call.store().memory();
  const Options before = tracking_of(call).options_of(call.client);
  Request request{.prefixes = std::pmr::vector<std::string_view>(&memory)};
  std::string error(read_request(call, request));
  if (error.empty() && request.options.on) error = check_modes(request, before);
  if (error.empty() && request.options.on && request.broadcast)
    error = join_prefixes(memory, request, before);
  if (!error.empty()) return call.reply.error(error);
  request.options.caching = before.caching;
  tracking_of(call).set_options(call, request.options.on ? request.options : Options());
  call.reply.ok();
}

void client_caching(const Call& call) {
  Options options = tracking_of(call).options_of(call.client);
  const bool yes = is_word(call.args[2], "yes");
  if (!options.on) {
    return call.reply.error(
        "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode "
        "enabled");
  }
  if (!yes && !is_word(call.args[2], "no")) return call.reply.error(kSyntaxError);
  if (!(yes ? options.opt_in : options.opt_out)) {
    return call.reply.error(
        fmt::format("ERR CLIENT CACHING {} is only valid when tracking is enabled in {} mode.",
                    yes ? "YES" : "NO", yes ? "OPTIN" : "OPTOUT"));
  }
  options.caching = true;
  tracking_of(call).set_options(call, options);
  call.reply.ok();
}

void client_getredir(const Call& call) {
  const Options options = tracking_of(call).options_of(call.client);
  call.reply.integer(options.on ? static_cast<std::int64_t>(options.redirect) : -1);
}

void client_trackinginfo(const Call& call) {
  const Options options = tracking_of(call).options_of(call.client);
  const auto flags = std::to_array<std::pair<bool, std::string_view>>({
      {true, options.on ? "on" : "off"},
      {options.prefixes != nullptr, "bcast"},
      {options.opt_in, "optin"},
      {options.opt_in && options.caching, "caching-yes"},
      {options.opt_out, "optout"},
      {options.opt_out && options.caching, "caching-no"},
      {options.no_loop, "noloop"},
      {options.broken_redirect, "broken_redirect"},
  });
  Reply& reply = call.reply;
  reply.map(3);
  reply.text("flags");
  reply.set(std::ranges::count_if(flags, [](const auto& flag) { return flag.first; }));
  for (const auto& [is_set, name] : flags) {
    if (is_set) reply.text(name);
  }
  reply.text("redirect");
  client_getredir(call);
  reply.text("prefixes");
  if (!options.prefixes) return reply.array(0);
  reply.array(options.prefixes->size());
  for (const std::string_view prefix : *options.prefixes) reply.text(prefix);
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"client|tracking",     2, kMany, kNoKeys, NoData, client_tracking},
  {"client|caching",      2, 2,     kNoKeys, NoData, client_caching},
  {"client|getredir",     1, 1,     kNoKeys, NoData, client_getredir},
  {"client|trackinginfo", 1, 1,     kNoKeys, NoData, client_trackinginfo},
});
// clang-format on

}  // namespace

constinit const CommandRows kTrackingRows = kRows;

}  // namespace miftah::commands
