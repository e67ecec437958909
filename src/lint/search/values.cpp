#include "src/lint/search/values.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "interpreter/codec/type_codec.h"
#include "interpreter/facts/operators.h"

namespace rewrite {
namespace {

constexpr int64_t max_input_elements = 1 << 20;

/// The elements of one sample.
class Drawer {
 public:
  Drawer(Values kind, Random& random) : kind_(kind), random_(random), choice_(random.next()) {}

  TensorPtr tensor(ElementType type, const std::vector<int64_t>& dims, bool is_mask) {
    const int64_t count = element_count(dims).value_or(0);
    // Overflow needs the numbers of one tensor, or of all, to be large together.
    scale_ = random_.chance(0.6) ? choice_ : random_.next();
    std::string bytes;
    for (int64_t k = 0; k < count; ++k) {
      if (kind_ == Values::rising && is_real(type)) {
        append_element(bytes, type, 6.0 * static_cast<double>(k) / static_cast<double>(count) - 3);
      } else if (is_mask && is_real(type) && random_.chance(0.5)) {
        append_element(bytes, type,
                       shared<double>({-INFINITY, -largest_of(type),
                                       std::max(-1e9, -largest_of(type)), -1e4}));
      } else {
        is_real(type) ? append_element(bytes, type, real(type))
                      : append_element(bytes, type, integer(type));
      }
    }
    return make_tensor(type, dims, Bytes::own(std::move(bytes)));
  }

 private:
  /// The same in the whole sample.
  template <class Number>
  Number shared(std::initializer_list<Number> items) const {
    return items.begin()[choice_ % items.size()];
  }

  double real(ElementType type) {
    const double range = close_range(type);
    const double sign = random_.pick({1.0, -1.0});
    switch (kind_) {
      case Values::special:
        if (random_.chance(0.4)) break;
        return random_.pick<double>({NAN, INFINITY, -INFINITY, 0.0, -0.0, 0.5, 1.5, -2.5, 1, -1});
      case Values::extreme:
        if (random_.chance(0.2)) break;
        return sign *
               random_.pick<double>({largest_of(type), 65504, 65520, 2049, 2051, 0x1p24 + 1,
                                     1 + 0x1p-11, 1 + 0x1p-11 + 0x1p-30, 1 + 0x1p-24, 0x1p-24,
                                     0x1p-140, 1e-30, 1e30, 100.5, 127.5, 200, 300, 40000, 3e9});
      case Values::adjacent:
        return shared<double>({1, 1000, 0.1, -3}) *
               (1 + static_cast<double>(random_.between(0, 2)) * epsilon_of(type));
      case Values::huge: {
        const double top = std::min(range, std::array{40.0, 200.0, 1000.0, 1e4}[scale_ % 4]);
        return (scale_ / 4 % 3 == 0   ? sign
                : scale_ / 4 % 3 == 1 ? 1
                                      : -1) *
               random_.uniform(0.55, 1) * top;
      }
      case Values::tiny:
        return (scale_ % 2 == 0 ? sign : 1) * random_.uniform(1, 3) *
               (bit_width(type) > 16 ? shared({1e-6, 1e-9}) : 1e-3);
      case Values::offset: return range / shared({5.0, 40.0}) + random_.uniform(-3, 3);
      case Values::heavy: return random_.uniform(30, 60);
      case Values::whole: return static_cast<double>(random_.between(-2, 2));
      case Values::positive: return random_.uniform(0.1, 3);
      case Values::large: return random_.uniform(-18, 18);
      case Values::small: return random_.uniform(-3, 3) * (bit_width(type) > 16 ? 1e-3 : 1);
      default: break;
    }
    return random_.uniform(-3, 3);
  }

  int64_t integer(ElementType type) {
    if (type == ElementType::boolean) return kind_ == Values::heavy ? 1 : random_.between(0, 1);
    const auto largest =
        static_cast<int64_t>(~uint64_t{0} >> (64 - bit_width(type) + is_signed(type)));
    const auto fitted = [&](int64_t number) {
      return number == largest || holds(type, number) ? number : largest;
    };
    if (kind_ == Values::extreme && random_.chance(0.8)) {
      return fitted(
          random_.pick<int64_t>({largest, ~largest, largest / 2 + 1, 127, 128, 256, -129, 2049,
                                 65536, (1 << 24) + 1, int64_t{1} << 32, (int64_t{1} << 53) + 1}));
    }
    if (kind_ == Values::adjacent)
      return fitted(shared<int64_t>({1 << 25, 1 << 25, int64_t{1} << 54, 4096})) -
             random_.between(0, 2);
    if (kind_ == Values::heavy)
      return fitted(bit_width(type) == 64 ? (1 << 30) - 1 : 255) - random_.between(0, 2);
    if (kind_ == Values::positive) return random_.between(1, 2);
    const int64_t reach = kind_ == Values::large   ? 40
                          : kind_ == Values::huge  ? 120
                          : kind_ == Values::whole ? 1
                                                   : 5;
    return random_.between(is_signed(type) ? -reach : 0, reach);
  }

  Values kind_;
  Random& random_;
  uint64_t choice_;
  uint64_t scale_ = 0;
};

const Value* pick_mask(const Graph& graph, Random& random) {
  std::vector<const Value*> fitting;
  for (const Port& port : graph.inputs) {
    if (is_real(port.value->facts.type) && can_be_mask(*port.value)) fitting.push_back(port.value);
  }
  return fitting.empty() ? nullptr : random.pick(fitting);
}

}  // namespace

double close_range(ElementType type) { return type == ElementType::float16 ? 1e3 : 1e4; }

bool can_be_mask(const Value& value) {
  return std::ranges::all_of(value.uses, [](const Use& use) {
    const Operator* op = use.node->op;
    const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
      return op->domain.empty() && std::ranges::count(names, op->name) > 0;
    };
    if (has_trait(op, Trait::softmax) ||
        is_one_of({"Sigmoid", "Exp", "Softplus", "ReduceLogSumExp", "Shape", "Less", "Greater",
                   "Equal"}) ||
        (op->is("Attention") && use.index == 3))
      return true;
    const bool passes =
        has_trait(op, Trait::reshapes) || (op->is("Sub") && use.index == 0) ||
        is_one_of({"Add", "Where", "Max", "Min", "ReduceMax", "Transpose", "Slice", "Concat",
                   "Expand", "Gather", "Split", "Tile", "Pad", "MaxPool", "Trilu"});
    return passes && std::ranges::all_of(use.node->outputs, [](const Value* output) {
             return !output || can_be_mask(*output);
           });
  });
}

Feed draw_feed(const Graph& graph, Values kind, std::optional<int64_t> shrunk,
               const FixedInputs& fixed, Random& random) {
  std::map<std::string, int64_t> sizes;
  std::vector<Shape> shapes;
  for (const Port& port : graph.inputs) {
    const Facts declared = declared_facts(port.source);
    const auto given = fixed.shapes.find(std::string(port.value->name));
    const Shape undeclared = given == fixed.shapes.end()
                                 ? Shape{2, 3}
                                 : Shape(given->second.begin(), given->second.end());
    for (const Dim& dim : shapes.emplace_back(declared.shape.value_or(undeclared))) {
      const std::string name = dim.text();
      // An instance calls a symbol after its usual size.
      const bool names_size = name.size() > 1 && name.size() < 8 && name[0] == 'n' &&
                              name.find_first_not_of("0123456789", 1) == std::string::npos;
      if (!dim.is_constant())
        sizes.try_emplace(name, names_size ? std::stoi(name.substr(1)) : 2 + std::ssize(sizes) % 3);
    }
  }
  if (shrunk && !sizes.empty())
    std::next(sizes.begin(), static_cast<ptrdiff_t>(random.below(sizes.size())))->second = *shrunk;

  Drawer drawer(kind, random);
  const Value* mask = kind == Values::masked ? pick_mask(graph, random) : nullptr;
  Feed feed;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Value* input = graph.inputs[i].value;
    const std::string name(input->name);
    std::vector<int64_t> dims;
    for (const Dim& dim : shapes[i])
      dims.push_back(dim.is_constant() ? dim.value() : sizes[dim.text()]);
    if (!is_plain(input->facts.type) ||
        element_count(dims).value_or(INT64_MAX) > max_input_elements)
      throw RuntimeError("no value can be made up for " + name, true);
    feed[name] = fixed.elements.contains(name)
                     ? fixed.elements.at(name)
                     : drawer.tensor(input->facts.type, dims, input == mask);
  }
  return feed;
}

Feed scaled_feed(Feed feed, double factor) {
  for (TensorPtr& tensor : feed | std::views::values) {
    if (!is_real(tensor->type)) continue;
    std::vector<double> numbers(tensor->size());
    for (int64_t i = 0; i < tensor->size(); ++i) numbers[i] = factor * tensor->real_at(i);
    tensor = tensor_of(tensor->type, tensor->dims, numbers);
  }
  return feed;
}

std::optional<Feed> exhaustive_feed(const Graph& graph, double limit) {
  int bits = 0;
  for (const Port& port : graph.inputs)
    bits += is_plain(port.value->facts.type) ? bit_width(port.value->facts.type) : 64;
  if (bits == 0 || bits > 16) return std::nullopt;
  Feed feed;
  int shift = 0;
  for (const Port& port : graph.inputs) {
    const ElementType type = port.value->facts.type;
    std::string bytes;
    for (int pattern = 0; pattern < 1 << bits; ++pattern) {
      const int own = type == ElementType::boolean ? pattern >> shift & 1 : pattern >> shift;
      bytes += static_cast<char>(own);
      if (bit_width(type) == 16) bytes += static_cast<char>(own >> 8);
    }
    TensorPtr all = make_tensor(type, {int64_t{1} << bits}, Bytes::own(std::move(bytes)));
    if (is_real(type)) {
      std::vector<double> numbers;
      for (int64_t i = 0; i < all->size(); ++i) {
        if (std::abs(all->real_at(i)) <= limit) numbers.push_back(all->real_at(i));
      }
      all = tensor_of(type, {std::ssize(numbers)}, numbers);
    }
    // The rule may have leant on the rank.
    std::vector<int64_t> dims(std::max<size_t>(port.value->facts.shape.value_or(Shape{}).size(), 1),
                              1);
    dims.back() = all->size();
    feed[std::string(port.value->name)] = make_tensor(type, dims, all->data);
    shift += bit_width(type);
  }
  return feed;
}

}  // namespace rewrite
