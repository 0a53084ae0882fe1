#include "protocol/client.hpp"

namespace miftah {

std::string_view Client::label(Label which) const {
  if (!labels) return {};
  std::string_view rest = labels->view();
  for (int before = 0; before < static_cast<int>(which); ++before) rest.remove_prefix(rest.find(' ') + 1);
  return rest.substr(0, rest.find(' '));
}

bool Client::set_label(Label which, std::string_view text, Budget& budget) {
  std::string all;
  for (const Label each : {Label::Name, Label::Library, Label::LibraryVersion}) {
    all.append(each == which ? text : label(each)).append(" ");
  }
  auto replacement = std::make_unique<Buffer>(budget);
  if (!replacement->append(all, Need::Reply)) return false;
  labels = std::move(replacement);
  return true;
}

}  // namespace miftah
