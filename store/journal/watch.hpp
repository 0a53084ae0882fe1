#pragma once

#include "store/journal/directory.hpp"

namespace miftah {

// Tells when files leave the journal's directory, at no cost while none does.
class Watch {
 public:
  Watch(const Directory& directory, int other_event);

  // Readable when take_removals() has something to tell, or `other_event` is readable.
  int event() const { return either_.get(); }
  // Call again when the directory has been made anew.
  void follow(const Directory& directory);
  // False if no file numbered `first` or higher can have gone since the last call.
  bool take_removals(FileNumber first);

 private:
  Descriptor inotify_;
  Descriptor either_;
  bool following_ = false;
};

}  // namespace miftah
