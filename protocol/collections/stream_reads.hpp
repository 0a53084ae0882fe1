#pragma once

#include "protocol/collections/stream.hpp"

namespace miftah::commands {

constexpr std::string_view kInvalidStreamId = "ERR Invalid stream ID specified as stream command argument";

// Replies with an error if the key holds another type.
inline std::optional<Stream> open_stream(const Call& call, const Key& key) {
  const std::optional<Collection> elements = open(call, key, Type::Stream);
  return elements ? std::optional<Stream>(std::in_place, *elements) : std::nullopt;
}

// One of the streams of an XREAD.
struct StreamRead {
  Stream stream;
  StreamId after;
};

// Replies as XREAD does, with up to `count` entries of each. Returns false, without a reply, if none has any.
bool serve_reads(Reply& reply, std::span<const StreamRead> reads, std::size_t count);

}  // namespace miftah::commands
