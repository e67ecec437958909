#include "src/search/decisions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "interpreter/graph/error.h"
#include "interpreter/graph/hash_map.h"
#include "interpreter/graph/traversal.h"

namespace rewrite {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Decisions::Choice, rule, places, share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Decisions, model, runtime, processor, sizes, threads,
                                   scheme_times, steps)

namespace {

constexpr int decisions_format = 1;
constexpr size_t largest_decisions = 16 << 20;

}  // namespace

Decisions Decisions::read(const Path& path) {
  const Bytes file = map_file(path);
  const auto refusal = [&](std::string_view cause) {
    return InputError(fmt::format("{}: this is no file of --tuning: {}", path.string(), cause));
  };
  if (file.view.size() > largest_decisions) throw refusal("it is larger than the limit of 16 MiB");
  try {
    const auto json = nlohmann::json::parse(file.view);
    if (json.at("tuning") != decisions_format) throw refusal("its format is not 1");
    return json.get<Decisions>();
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();
    throw refusal(cause.substr(cause.find(' ') + 1));
  }
}

std::string Decisions::text() const {
  nlohmann::json json = *this;
  json["tuning"] = decisions_format;
  return json.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

std::string fingerprint(const Model& model) {
  // FNV-1a, as the library's hashes may change from one run to the next.
  uint64_t hash = 0xcbf29ce484222325;
  const auto add = [&](std::string_view text) {
    for (const unsigned char letter : text) hash = (hash ^ letter) * 0x100000001b3;
  };
  HashMap<const Value*, size_t> numbers;
  for (const Node* node : all_sorted_nodes(*model.graph)) {
    add(node->op->full_name());
    for (const auto* values : {&node->inputs, &node->outputs}) {
      for (const Value* value : *values) {
        add(fmt::format(" {}", numbers.try_emplace(value, numbers.size()).first->second));
        if (!value) continue;
        add(name_of(value->facts.type));
        for (const Dim& size : value->facts.shape.value_or(Shape{}))
          add(size.is_constant() ? size.text() + "," : "?,");
      }
    }
  }
  return fmt::format("{:016x}", hash);
}

}  // namespace rewrite
