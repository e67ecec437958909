#include "src/runtime/feeds.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "interpreter/codec/type_codec.h"
#include "interpreter/facts/inference.h"
#include "src/runtime/random.h"

namespace rewrite {
namespace {

constexpr int64_t max_elements = 1 << 28;

class Sizes {
 public:
  explicit Sizes(Recipe recipe) : recipe_(recipe) {}

  int64_t of(const Dim& dim) {
    if (dim.is_constant()) return dim.value();
    return dim.is_unknown() ? recipe_.size : named(dim.text());
  }

  std::string label() const { return fmt::format("{}", fmt::join(labels_, ", ")); }

 private:
  /// Exporters write sums into names, as in `past_length + 1`.
  int64_t named(std::string name) {
    std::erase(name, ' ');
    if (const size_t plus = name.find('+'); plus != std::string::npos && name.size() < 200)
      return named(name.substr(0, plus)) + named(name.substr(plus + 1));
    int number = 0;
    if (!name.empty() && std::from_chars(name.data(), name.data() + name.size(), number).ptr ==
                             name.data() + name.size())
      return number;
    const auto [found, fresh] =
        sizes_.try_emplace(name, recipe_.size + recipe_.step * std::ssize(sizes_));
    if (fresh) labels_.push_back(fmt::format("{}={}", name, found->second));
    return found->second;
  }

  Recipe recipe_;
  std::map<std::string, int64_t> sizes_;
  std::vector<std::string> labels_;
};

double draw(ElementType type, bool tame, Random& random) {
  if (is_real(type))
    return tame ? random.uniform(0.5, 1.5) : random.uniform(-2, 2) + random.uniform(-2, 2);
  if (bit_width(type) == 8 && is_integer(type) && !tame)
    return static_cast<double>(random.between(0, 127));
  // 0 and 1 are valid as token ids, type ids and masks alike.
  return tame || random.chance(0.75) ? 1 : 0;
}

}  // namespace

Sample make_sample(const Model& model, Recipe recipe) {
  Random random(static_cast<uint64_t>(recipe.size));
  Sizes sizes(recipe);
  Sample sample;
  for (const Port& port : model.graph->inputs) {
    if (port.fallback) continue;
    const Facts facts = declared_facts(port.source);
    std::vector<int64_t> dims;
    for (const Dim& dim : facts.shape.value_or(Shape(2, Dim::unknown())))
      dims.push_back(sizes.of(dim));
    const int64_t count = element_count(dims).value_or(max_elements + 1);
    if (!is_plain(facts.type) || count > max_elements) {
      throw RuntimeError(fmt::format("no value can be made up for the input \"{}\", a {}",
                                     port.value->name, facts.text()),
                         true);
    }
    std::string bytes;
    for (int64_t i = 0; i < count; ++i)
      append_element(bytes, facts.type, draw(facts.type, recipe.tame, random));
    sample.feed[std::string(port.value->name)] =
        make_tensor(facts.type, dims, Bytes::own(std::move(bytes)));
  }
  sample.label = sizes.label().empty() ? fmt::format("seed {}", recipe.size) : sizes.label();
  return sample;
}

void require_fitting(const Model& model, const Sample& sample) {
  std::vector<std::string_view> names;
  for (const Port& port : model.graph->inputs) {
    const auto found = sample.feed.find(std::string(names.emplace_back(port.value->name)));
    if (found == sample.feed.end()) {
      if (port.fallback) continue;
      throw InputError(
          fmt::format("{}: it has no array for the input \"{}\"", sample.label, port.value->name));
    }
    const Facts given = facts_of(*found->second);
    if (const Facts wanted = declared_facts(port.source); contradicts(wanted, given)) {
      throw InputError(fmt::format("{}: array \"{}\" is {}, and the model takes {}", sample.label,
                                   found->first, given.text(), wanted.text()));
    }
  }
  for (const auto& entry : sample.feed) {
    if (std::ranges::count(names, entry.first) == 0) {
      throw InputError(fmt::format("{}: array \"{}\" is no input of the model, which has {}",
                                   sample.label, entry.first, fmt::join(names, ", ")));
    }
  }
}

}  // namespace rewrite
