#include "src/measure/feeds.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "interpreter/codec/type_codec.h"
#include "interpreter/facts/inference.h"
#include "src/measure/npz.h"
#include "src/measure/random.h"
#include "src/model/files.h"

namespace rewrite {
namespace {

constexpr int64_t max_elements = 1 << 28;

/// The axes of a decoder's inputs whose lengths must add up.
struct CacheLengths {
  std::string total;
  Dim past;
  Dim fresh;
};

std::optional<CacheLengths> find_cache_lengths(const Model& model) {
  std::optional<Dim> past;
  std::optional<Dim> fresh;
  std::vector<std::string> masked;
  std::set<std::string> elsewhere;
  for (const Port& port : model.graph->inputs) {
    const Facts facts = declared_facts(port.source);
    if (!facts.shape || facts.shape->size() < 2 || port.fallback) continue;
    const Shape& shape = *facts.shape;
    if (absl::AsciiStrToLower(port.value->name).find("mask") != std::string::npos) {
      if (shape.back().is_symbol()) masked.push_back(shape.back().text());
      continue;
    }
    for (const Dim& size : shape) elsewhere.insert(size.text());
    if (shape.size() >= 4 && !past && shape.end()[-2].is_symbol()) past = shape.end()[-2];
    if (shape.size() <= 3 && !fresh) fresh = shape[1];
  }
  std::erase_if(masked, [&](const std::string& name) { return elsewhere.contains(name); });
  if (masked.empty() || !past || !fresh || fresh->is_unknown()) return std::nullopt;
  return CacheLengths{masked[0], *past, *fresh};
}

class Sizes {
 public:
  Sizes(const Model& model, const Recipe& recipe)
      : recipe_(recipe), cache_(recipe.with_cache ? find_cache_lengths(model) : std::nullopt) {}

  bool is_apart() const { return is_apart_; }

  void begin_input() { in_this_input_.clear(); }

  int64_t of(const Dim& dim) {
    using enum Recipe::Apart;
    if (dim.is_constant()) return dim.value();
    if (dim.is_unknown()) return recipe_.size;
    const std::string name = dim.text();
    const int64_t here = in_this_input_[name]++;
    const int64_t inputs = (inputs_with_[name] += here == 0) - 1;
    const int64_t anywhere = axes_with_[name]++;
    const Recipe::Apart apart = recipe_.apart;
    if (apart == first_is_one || apart == others_are_one) {
      const int64_t size = named(name);
      is_apart_ |= inputs > 0 && size != 1;
      if ((inputs == 0) != (apart == first_is_one)) return size;
      if (const std::string label = name + "=1"; std::ranges::count(labels_, label) == 0)
        labels_.insert(apart == first_is_one ? labels_.end() - 1 : labels_.end(), label);
      return 1;
    }
    const int64_t earlier = apart == all               ? anywhere
                            : apart == between_inputs  ? inputs
                            : apart == within_an_input ? here
                                                       : 0;
    // A multiple keeps a size divisible by what the first one is.
    const int64_t size = named(name) * (1 + earlier % 4);
    if (earlier % 4 != 0) labels_.push_back(fmt::format("{}={}", name, size));
    is_apart_ |= earlier % 4 != 0;
    return size;
  }

  std::string label() const { return fmt::format("{}", fmt::join(labels_, ", ")); }

 private:
  /// Exporters write sums into names, as in `past_length + 1`.
  int64_t named(std::string name) {
    const auto given = recipe_.fixed.find(name);
    if (cache_ && name == cache_->total && given == recipe_.fixed.end())
      return named(cache_->past.text()) + named(cache_->fresh.text());
    std::erase(name, ' ');
    if (const size_t plus = name.find('+'); plus != std::string::npos && name.size() < 200)
      return named(name.substr(0, plus)) + named(name.substr(plus + 1));
    int number = 0;
    if (!name.empty() && std::from_chars(name.data(), name.data() + name.size(), number).ptr ==
                             name.data() + name.size())
      return number;
    const auto [found, fresh] = sizes_.try_emplace(
        name, given != recipe_.fixed.end() ? given->second
                                           : recipe_.size + recipe_.step * std::ssize(sizes_));
    if (fresh) labels_.push_back(fmt::format("{}={}", name, found->second));
    return found->second;
  }

  const Recipe& recipe_;
  std::optional<CacheLengths> cache_;
  bool is_apart_ = false;
  std::map<std::string, int64_t> sizes_;
  std::map<std::string, int64_t> in_this_input_;
  std::map<std::string, int64_t> inputs_with_;
  std::map<std::string, int64_t> axes_with_;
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

std::vector<Recipe> first_recipes() {
  std::vector<Recipe> all;
  for (const auto& [size, step] : {std::pair(2, 1), {2, 0}, {32, 0}, {1, 0}}) {
    for (const bool with_cache : {true, false}) {
      for (const bool tame : {false, true})
        all.push_back({.size = size, .step = step, .tame = tame, .with_cache = with_cache});
    }
  }
  return all;
}

Sample make_sample(const Model& model, const Recipe& recipe) {
  Random random(static_cast<uint64_t>(recipe.size));
  Sizes sizes(model, recipe);
  Sample sample;
  for (const Port& port : model.graph->inputs) {
    if (port.fallback) continue;
    const Facts facts = declared_facts(port.source);
    std::vector<int64_t> dims;
    sizes.begin_input();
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
  sample.is_apart = sizes.is_apart();
  sample.label = sizes.label().empty() ? fmt::format("seed {}", recipe.size) : sizes.label();
  return sample;
}

namespace {

std::set<std::string> input_names(const Model& model) {
  std::set<std::string> names;
  for (const Port& port : model.graph->inputs) names.emplace(port.value->name);
  return names;
}

/// Arrays that are no input are null.
Sample fitted(const Model& model, Sample sample) {
  std::vector<std::string> unused;
  std::erase_if(sample.feed, [&](const auto& entry) {
    return !entry.second && (unused.push_back(entry.first), true);
  });
  for (const Port& port : model.graph->inputs) {
    const auto found = sample.feed.find(std::string(port.value->name));
    if (found == sample.feed.end()) {
      if (port.fallback || !port.value->is_read()) continue;
      throw InputError(fmt::format(
          "{}: it has no array for the input \"{}\"{}", sample.label, port.value->name,
          unused.empty()
              ? ""
              : fmt::format("; the model has no use for its {}", fmt::join(unused, ", "))));
    }
    const Facts wanted = declared_facts(port.source);
    // As the result of --float16-io takes them.
    if (found->second->type == ElementType::float16 && wanted.type == ElementType::float32)
      found->second = converted(found->second, wanted.type);
    if (const Facts given = facts_of(*found->second); contradicts(wanted, given)) {
      throw InputError(fmt::format("{}: array \"{}\" is {}, and the model takes {}", sample.label,
                                   found->first, given.text(), wanted.text()));
    }
  }
  return sample;
}

}  // namespace

std::vector<Path> sample_files(const std::vector<Path>& paths) {
  std::vector<Path> files;
  for (const Path& path : paths) {
    std::error_code ignored;
    if (!std::filesystem::is_directory(path, ignored)) {
      files.push_back(path);
      continue;
    }
    std::set<Path> found;
    for (const auto& entry : std::filesystem::directory_iterator(path)) {
      if (has_extension(entry.path(), ".npz") && !entry.path().filename().string().starts_with('.'))
        found.insert(entry.path());
    }
    if (found.empty()) throw InputError(path.string() + ": this folder holds no .npz file");
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

Sample read_sample(const Model& model, const std::filesystem::path& file) {
  return fitted(model, {read_npz(file, input_names(model)), file.string()});
}

Sample parse_sample(const Model& model, const std::map<std::string, std::string>& arrays) {
  const std::set<std::string> wanted = input_names(model);
  Sample sample{.label = "inputs"};
  for (const auto& [name, bytes] : arrays) {
    try {
      sample.feed[name] = wanted.contains(name) ? parse_npy(bytes) : nullptr;
    } catch (const InputError& error) {
      throw InputError(fmt::format("inputs: array \"{}\": {}", name, error.what()));
    }
  }
  return fitted(model, std::move(sample));
}

TensorPtr converted(const TensorPtr& tensor, ElementType type) {
  if (tensor->type == type || !is_plain(type) || !tensor->is_readable()) return tensor;
  std::string bytes;
  for (int64_t i = 0, count = tensor->size(); i < count; ++i) {
    const double number = is_real(type) ? tensor->real_at(i) : std::trunc(tensor->real_at(i));
    append_element(bytes, type, is_real(type) || holds(type, number) ? number : 1.0);
  }
  return make_tensor(type, tensor->dims, Bytes::own(std::move(bytes)));
}

void require_telling(const Sample& sample) {
  bool tells = false;
  for (const auto& [name, tensor] : sample.feed) {
    bool has_number = tensor->size() == 0 || !tensor->is_readable();
    for (int64_t i = 0, count = tensor->is_readable() ? tensor->size() : 0; i < count; ++i) {
      const double number = tensor->real_at(i);
      if (!(number < INFINITY))
        throw InputError(fmt::format("{}: array \"{}\" has {}, so no error can be measured on it",
                                     sample.label, name, number));
      has_number |= number != -INFINITY;
      tells |= number != 0 && number != -INFINITY;
    }
    if (!has_number)
      throw InputError(fmt::format("{}: array \"{}\" has no finite number", sample.label, name));
  }
  if (!tells && !sample.feed.empty())
    throw InputError(fmt::format(
        "{}: array \"{}\"{} empty or all zeros, which tells nothing of the error; give real inputs",
        sample.label, sample.feed.begin()->first,
        sample.feed.size() > 1 ? " and the others are" : " is"));
}

Feed feed_for(const Model& model, const Feed& all) {
  Feed feed;
  for (const Port& port : model.graph->inputs) {
    if (const auto found = all.find(std::string(port.value->name)); found != all.end())
      feed.emplace(found->first, converted(found->second, declared_facts(port.source).type));
  }
  return feed;
}

}  // namespace rewrite
