#include "interpreter/graph/operator.h"

#include <deque>
#include <map>
#include <mutex>

namespace rewrite {

const Operator* Operator::get(std::string_view name, std::string_view domain) {
  static std::mutex mutex;
  static std::deque<Operator> all;
  static std::map<std::pair<std::string_view, std::string_view>, const Operator*> by_name;
  domain = canonical_domain(domain);
  const std::scoped_lock lock(mutex);
  if (const auto found = by_name.find({name, domain}); found != by_name.end()) return found->second;
  all.push_back({std::string(domain), std::string(name), static_cast<uint32_t>(all.size())});
  return by_name[{all.back().name, all.back().domain}] = &all.back();
}

}  // namespace rewrite
