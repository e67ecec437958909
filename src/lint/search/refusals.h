#pragma once

#include <map>
#include <string>
#include <vector>

#include "src/lint/search/instance.h"

namespace rewrite {

/// For each value of an attribute, the few instances that got furthest in a rule's `where`. Behind
/// a guard on a large size, they are all that the search has with that value.
class Refusals {
 public:
  /// Whether it is worth finding out how far the instance gets. Each call counts as a look.
  bool wants(const Instance& instance);
  void add(const Instance& instance, size_t progress);
  /// Those added since the last call. From then on an instance must get further than they did.
  std::vector<Instance> take();

 private:
  struct Best {
    int looks = 0;
    size_t progress = 0;
    std::vector<Instance> instances;
  };
  std::map<std::string, Best> by_trait_;
};

}  // namespace rewrite
