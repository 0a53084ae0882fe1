#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "test/bench/load/encoder.hpp"
#include "test/bench/load/options.hpp"
#include "test/bench/load/template.hpp"

namespace miftah::test {

// Requests sent together. The views point into `storage`, which is allocated once.
struct Batch {
  std::string_view requests;
  std::string_view replies;
  size_t unknown_replies = 0;  // in place of `replies`, for templates
  std::vector<char> storage;
};

// Chooses keys and values, and turns them into batches.
class Workload {
 public:
  // Throws if the dialect cannot express the work.
  explicit Workload(const Requests& requests);

  // Lets `count` more requests be made, in place of any that were left.
  void allow(uint64_t count) { allowed_ = count; }
  uint64_t made() const { return made_; }

  // False when no more requests are allowed.
  bool fill(Batch& batch);

 private:
  void fill_from_work(Batch& batch, uint64_t count);
  void fill_from_templates(Batch& batch, uint64_t count);
  Draw next_draw();
  void add_request(Encoder& encoder);
  uint64_t random();
  uint32_t shuffled(uint64_t position, uint64_t seed) const;
  Key next_key();
  Value sized(Key key, uint64_t entropy) const;
  Value next_value();
  std::span<const Value> next_group();

  Requests requests_;
  std::string filler_;
  std::string expiry_;
  std::vector<Value> group_;  // the keys of one MGET or MSET
  std::vector<Template> templates_;
  double log_keys_;
  uint64_t random_state_;
  uint64_t drawn_ = 0;
  uint64_t turns_ = 0;
  uint64_t allowed_ = 0;
  uint64_t made_ = 0;
};

}  // namespace miftah::test
