#include "src/lint/trial.h"

#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "interpreter/codec/print.h"
#include "interpreter/codec/type_codec.h"
#include "interpreter/engine/driver.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/traversal.h"
#include "src/runtime/comparison.h"

namespace rewrite {
namespace {

enum class Values : uint8_t { ordinary, positive, whole, small, large, special, extreme };

constexpr int noisy_runs = 24;
constexpr int64_t max_input_elements = 1 << 20;

double draw_real(ElementType type, Values kind, Random& random) {
  const double largest = largest_of(type);
  if (kind == Values::special && random.chance(0.6))
    return random.pick<double>({NAN, INFINITY, -INFINITY, 0.0, -0.0, 0.5, 1.5, -2.5, 1, -1});
  // The limits of each type, and numbers that a narrower type rounds up, down or away.
  if (kind == Values::extreme && random.chance(0.8)) {
    return random.pick({1.0, -1.0}) *
           random.pick<double>({largest, 65504, 65520, 2049, 2051, 0x1p24 + 1, 1 + 0x1p-11,
                                1 + 0x1p-11 + 0x1p-30, 1 + 0x1p-24, 0x1p-24, 0x1p-140, 1e-30, 1e30,
                                100.5, 127.5, 200, 300, 40000, 3e9});
  }
  if (kind == Values::whole) return static_cast<double>(random.between(-2, 2));
  if (kind == Values::positive) return random.uniform(0.1, 3);
  const double scale = kind == Values::small && bit_width(type) > 16 ? 1e-3 : 1;
  return random.uniform(-3, 3) * (kind == Values::large ? 6 : scale);
}

int64_t draw_integer(ElementType type, Values kind, Random& random) {
  if (type == ElementType::boolean) return random.between(0, 1);
  const auto largest =
      static_cast<int64_t>(~uint64_t{0} >> (64 - bit_width(type) + is_signed(type)));
  if (kind == Values::extreme && random.chance(0.8)) {
    const auto number =
        random.pick<int64_t>({largest, ~largest, largest / 2 + 1, 127, 128, 256, -129, 2049, 65536,
                              (1 << 24) + 1, int64_t{1} << 32, (int64_t{1} << 53) + 1});
    return number == largest || holds(type, number) ? number : largest;
  }
  if (kind == Values::positive) return random.between(1, 2);
  const int64_t reach = kind == Values::large ? 40 : kind == Values::whole ? 1 : 5;
  return random.between(is_signed(type) ? -reach : 0, reach);
}

/// `shrunk` makes one symbolic dimension 0 or 1.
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
      const bool names_size = name.size() == 2 && name[0] == 'n' && std::isdigit(name[1]) != 0;
      if (!dim.is_constant())
        sizes.try_emplace(name, names_size ? name[1] - '0' : 2 + std::ssize(sizes) % 3);
    }
  }
  if (shrunk && !sizes.empty())
    std::next(sizes.begin(), static_cast<ptrdiff_t>(random.below(sizes.size())))->second = *shrunk;
  Feed feed;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const std::string name(graph.inputs[i].value->name);
    const ElementType type = graph.inputs[i].value->facts.type;
    std::vector<int64_t> dims;
    for (const Dim& dim : shapes[i])
      dims.push_back(dim.is_constant() ? dim.value() : sizes[dim.text()]);
    const int64_t count = element_count(dims).value_or(max_input_elements + 1);
    if (!is_plain(type) || count > max_input_elements)
      throw RuntimeError("no value can be made up for " + name, true);
    std::string bytes;
    for (int64_t k = 0; k < count; ++k) {
      is_real(type) ? append_element(bytes, type, draw_real(type, kind, random))
                    : append_element(bytes, type, draw_integer(type, kind, random));
    }
    feed[name] = fixed.elements.contains(name) ? fixed.elements.at(name)
                                               : make_tensor(type, dims, Bytes::own(bytes));
  }
  return feed;
}

/// Whether all its elements are one constant, whatever their number.
bool is_fill(const Node& node) {
  return node.op->is("ConstantOfShape") || (node.op->is("Expand") && node.inputs[0]->constant);
}

Outcome no_result_defined() {
  return {Outcome::Kind::no_evidence, "ONNX defines no result for these inputs"};
}

struct Character {
  /// The operators that round, other than by adding.
  std::multiset<const Operator*> rounding;
  bool sums = false;
  bool approximates = false;
  /// The symbolic sizes of the inputs.
  std::set<std::string> symbols;

  explicit Character(Catalog& catalog) {
    add(*catalog.model().graph, catalog, 0);
    for (const Port& port : catalog.model().graph->inputs) {
      for (const Dim& dim : port.value->facts.shape.value_or(Shape{})) {
        if (!dim.is_constant()) symbols.insert(dim.text());
      }
    }
  }

  void add(const Graph& graph, Catalog& catalog, int depth) {
    std::set<const Node*> foldable;
    for_each_node(graph, [&](const Node& node) {
      if (const Function* function = catalog.function(node); function && depth < 4)
        add(*function->body, catalog, depth + 1);
      sums |= has_trait(node.op, Trait::sums);
      approximates |= has_trait(node.op, Trait::approximates);
      // A replacement folds these, so they would be missed there.
      if (std::ranges::all_of(node.inputs,
                              [&](const Value* input) {
                                return !input || input->constant ||
                                       foldable.contains(input->producer);
                              }) ||
          is_fill(node)) {
        foldable.insert(&node);
      } else if (has_trait(node.op, Trait::approximates) || node.op->is("Mul") ||
                 node.op->is("Div")) {
        rounding.insert(node.op);
      }
    });
  }
};

class Comparison {
 public:
  Comparison(Catalog& before, Catalog* after, const Claim& claim, NodeRunner& runner, uint64_t seed)
      : before_(before),
        after_(after),
        numerics_(claim.numerics),
        allowed_(claim.tolerance),
        runner_(runner),
        random_(seed),
        character_(before) {
    // ONNX leaves the order of a sum and the last digit of a function open, so the same
    // computation in another layout may round otherwise.
    const bool same_rounding = after && Character(*after).rounding == character_.rounding;
    forgives_rounding_ = numerics_ != Numerics::exact ||
                         (same_rounding && (character_.sums || character_.approximates));
  }

  Outcome run(const FixedInputs& fixed, bool thorough) {
    using enum Values;
    std::vector<std::pair<Values, std::optional<int64_t>>> plan{
        {ordinary, {}}, {positive, {}}, {whole, {}}, {large, {}}};
    if (allowed_) plan.pop_back();
    if (numerics_ == Numerics::close || allowed_) plan.emplace_back(small, std::nullopt);
    if (numerics_ == Numerics::exact) plan.resize(plan.size() + 2, {special, {}});
    if (numerics_ == Numerics::exact && !character_.sums)
      plan.resize(plan.size() + 2, {extreme, {}});
    if (!thorough) plan.resize(2);
    if (!character_.symbols.empty())
      plan.insert(plan.end(), {{ordinary, 1}, {ordinary, 0}, {ordinary, 7}});
    if (character_.symbols.size() > 1) plan.emplace_back(ordinary, 0);
    Outcome best;
    for (size_t i = 0; i < plan.size(); ++i) {
      Outcome outcome = sample(plan[i].first, plan[i].second, fixed);
      if (outcome.kind == Outcome::Kind::differs || outcome.kind == Outcome::Kind::unsupported ||
          (outcome.kind == Outcome::Kind::agrees && !after_))
        return outcome;
      if (best.kind != Outcome::Kind::agrees) best = std::move(outcome);
      if (i == 2 && !ran_) break;
    }
    best.changes_sign_of_zero = changes_sign_of_zero_;
    return best;
  }

 private:
  Outcome sample(Values kind, std::optional<int64_t> shrunk, const FixedInputs& fixed) {
    Feed feed;
    std::optional<Execution> expected;
    try {
      feed = draw_feed(*before_.model().graph, kind, shrunk, fixed, random_);
      expected.emplace(before_, feed, runner_);
    } catch (const RuntimeError& error) {
      return {Outcome::Kind::no_evidence, error.what()};
    }
    ran_ = true;
    const bool values_count = numerics_ != Numerics::lossy || allowed_;
    if (values_count &&
        (expected->undefined || (numerics_ != Numerics::exact && expected->overflowed)))
      return no_result_defined();
    if (!after_) return {Outcome::Kind::agrees};
    try {
      const Execution actual(*after_, feed, runner_);
      if (actual.imprecise && numerics_ == Numerics::close)
        return {Outcome::Kind::no_evidence, "the runtime is imprecise here"};
      if (actual.outputs.size() != expected->outputs.size())
        return {Outcome::Kind::differs, "a sequence has another length", describe(feed)};
      for (size_t i = 0; i < actual.outputs.size(); ++i) {
        const Tensor& was = *expected->outputs[i];
        const Tensor& now = *actual.outputs[i];
        std::optional<std::string> difference = find_form_difference(was, now);
        if (!difference && values_count && find_difference(was, now, {}))
          difference = forgives_rounding_ ? beyond_rounding(was, now, i, feed)
                                          : find_difference(was, now, {});
        changes_sign_of_zero_ |= numerics_ == Numerics::exact && !difference &&
                                 !forgives_rounding_ && differ_in_sign_of_zero(was, now);
        if (difference && expected->undefined) return no_result_defined();
        if (difference && !is_repeatable(*expected, feed))
          return {Outcome::Kind::no_evidence, "the original gives another result on each run"};
        if (difference)
          return {Outcome::Kind::differs, *difference,
                  fmt::format("{}  original:  {}\n  rewritten: {}", describe(feed),
                              print_tensor(was), print_tensor(now))};
      }
    } catch (const RuntimeError& error) {
      if (expected->undefined) return {Outcome::Kind::no_evidence, error.what()};
      // Where ONNX allows an empty tensor and a kernel does not, the rule is not at fault.
      return {error.unsupported || error.refuses_empty ? Outcome::Kind::unsupported
                                                       : Outcome::Kind::differs,
              fmt::format("the replacement does not run: {}", error.what()), describe(feed)};
    }
    return {Outcome::Kind::agrees};
  }

  /// On some shapes that ONNX forbids, a kernel returns memory that it never wrote. That shows when
  /// malloc fills its blocks with different bytes.
  bool is_repeatable(const Execution& first, const Feed& feed) {
    return std::ranges::all_of(std::array{0x21, 0xbe}, [&](int filler) {
      mallopt(M_PERTURB, filler);
      const Execution again(before_, feed, runner_);
      mallopt(M_PERTURB, 0);
      return std::ranges::equal(
          first.outputs, again.outputs,
          [](const TensorPtr& a, const TensorPtr& b) { return !find_difference(*a, *b, {}); });
    });
  }

  /// How far rounding can move the original's result is measured by disturbing its last bits.
  std::optional<std::string> beyond_rounding(const Tensor& was, const Tensor& now, size_t output,
                                             const Feed& feed) {
    const double relative = bit_width(was.type) == 16      ? 4 * epsilon_of(was.type)
                            : numerics_ == Numerics::close ? 1e-5
                                                           : 1e-6;
    // The runtime's Sigmoid, Tanh and Erf are accurate relative to 1, and not to their result.
    Tolerance tolerance{relative,
                        relative * typical_magnitude(was) + (character_.approximates ? 5e-7 : 0)};
    if (allowed_)
      tolerance = {tolerance.relative + allowed_->relative,
                   tolerance.absolute + allowed_->absolute};
    if (!find_difference(was, now, tolerance)) return std::nullopt;
    const double floor = tolerance.absolute;
    for (int run = 0; run < noisy_runs && was.is_readable(); ++run) {
      const TensorPtr noisy = Execution(before_, feed, runner_, &random_).outputs[output];
      if (noisy->dims != was.dims) return std::nullopt;
      for (int64_t i = 0; i < was.size(); ++i) {
        const double a = was.real_at(i);
        const double b = noisy->real_at(i);
        if (a == b || (std::isnan(a) && std::isnan(b))) continue;
        if (!is_real(was.type) || !std::isfinite(a - b)) return std::nullopt;
        tolerance.absolute = std::max(tolerance.absolute, floor + 8 * std::abs(a - b));
      }
      if (!find_difference(was, now, tolerance)) break;
    }
    return find_difference(was, now, tolerance);
  }

  static std::string describe(const Feed& feed) {
    std::string text;
    for (const auto& [name, tensor] : feed)
      text += fmt::format("  input {}: {}\n", name, print_tensor(*tensor));
    return text;
  }

  Catalog& before_;
  Catalog* after_;
  Numerics numerics_;
  std::optional<Tolerance> allowed_;
  NodeRunner& runner_;
  Random random_;
  Character character_;
  bool forgives_rounding_ = false;
  bool ran_ = false;
  bool changes_sign_of_zero_ = false;
};

}  // namespace

Outcome compare_runs(Catalog& before, Catalog* after, const Claim& claim, const FixedInputs& fixed,
                     NodeRunner& runner, Sampling sampling) {
  return Comparison(before, after, claim, runner, sampling.seed).run(fixed, sampling.thorough);
}

Application apply_rule(const Rule& rule, Catalog& catalog, NodeRunner& runner, int64_t most) {
  Matcher matcher(catalog);
  Folder folder(catalog, runner);
  RulePass pass(rule, catalog, matcher, folder);
  Driver driver(catalog, {&pass}, {.max_changes = most, .patience = 100});
  driver.run();
  Application application{driver.change_count()};
  if (const auto& dropped = pass.dropped()) application.contradiction = dropped->miss.reason;
  return application;
}

}  // namespace rewrite
