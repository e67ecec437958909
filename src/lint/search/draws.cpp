#include "src/lint/search/draws.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <regex>

#include "interpreter/facts/operators.h"
#include "src/lint/search/attribute_choices.h"

namespace rewrite {
namespace {

constexpr int64_t largest_named_size = 4096;

void collect_literals(const Expression& expression, std::vector<Datum>& literals) {
  if (expression.kind == Expression::Kind::literal && !expression.literal.is_absent())
    literals.push_back(expression.literal);
  Datum::List items;
  for (const Expression& operand : expression.operands) {
    collect_literals(operand, literals);
    const bool is_negative = operand.word == "-" && operand.operands.size() == 1 &&
                             operand.operands[0].literal.integer();
    if (is_negative)
      literals.emplace_back(0 - Dim(operand.operands[0].literal.integer().value_or(0)));
    items.push_back(is_negative ? literals.back() : operand.literal);
  }
  if (expression.kind == Expression::Kind::list && Datum(items).is_concrete())
    literals.emplace_back(items);
}

bool is_integer_list(const Datum& datum) {
  return datum.list() && datum.list()->size() <= 8 &&
         std::ranges::all_of(*datum.list(),
                             [](const Datum& each) { return each.get<Dim>() != nullptr; });
}

Sizes sizes_in(const Datum& list) {
  Sizes sizes;
  for (const Datum& each : list.elements()) sizes.push_back(each.integer().value_or(0));
  return sizes;
}

Sizes input_sizes(const Site& site, size_t index) {
  return site.input(index) ? usual_sizes(*site.input(index)) : Sizes{};
}

int64_t size_at(const Sizes& shape, int64_t axis) {
  const int64_t position = axis < 0 ? axis + std::ssize(shape) : axis;
  return position >= 0 && position < std::ssize(shape) ? shape[position] : 1;
}

const Formal& formal_of(const Site& site, size_t index) {
  static const Formal any{.types = TypeSet::all()};
  const Schema* newest =
      moved_attributes(site.step->op).empty() ? site.schema : &schema_history(site.step->op).back();
  const Formal* formal = site.schema && site.schema->input(index) ? site.schema->input(index)
                         : newest                                 ? newest->input(index)
                                                                  : nullptr;
  return formal ? *formal : any;
}

}  // namespace

int64_t Site::integer(std::string_view attribute, int64_t otherwise) const {
  const auto* number = get<int64_t>(attribute);
  return number ? *number : otherwise;
}

std::vector<Datum> literals_of(const Rule& rule) {
  std::vector<Datum> literals;
  for (const Statement& statement : rule.where) collect_literals(statement.expression, literals);
  for (size_t i = 0; rule.siblings && i < rule.siblings->where.size(); ++i)
    collect_literals(rule.siblings->where[i].expression, literals);
  for (const Pattern* pattern : {&rule.match, &rule.replace}) {
    for_each_term(*pattern, [&](const Term& term) {
      if (term.kind == Term::Kind::literal) literals.push_back(term.literal);
      if (term.computed) collect_literals(*term.computed, literals);
    });
  }
  for (size_t i = 0, count = literals.size(); i < count; ++i) {
    if (const Datum whole = literals[i]; whole.list() && whole.list()->size() <= 64)
      std::ranges::copy(*whole.list(), std::back_inserter(literals));
  }
  return literals;
}

Draws::Draws(const Rule& rule, Random& random)
    : rule_(rule), random_(random), literals_(literals_of(rule)) {}

void Draws::begin(Sizes shape, ElementType type) {
  shape_ = std::move(shape);
  type_ = type;
}

Sizes Draws::any_shape() {
  // Sizes with factors, for operators that split them.
  if (random_.chance(0.06))
    return random_.pick<Sizes>({{1, 8, 2, 3}, {2, 4, 4, 6}, {2, 3, 8}, {4, 6}, {2, 2, 3, 4}});
  const auto rank = random_.pick<int64_t>({0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4});
  // Equal sizes hide a wrong axis from every check of shapes.
  Sizes shape = random_.chance(0.3) ? Sizes(rank, random_.between(2, 3))
                                    : repeat(rank, {1, 1, 2, 2, 3, 3, 4});
  // A guard may ask for one size, or one shape.
  const auto named = literal_where([](const Datum& each) {
    return is_integer_list(each) ? !each.list()->empty() : each.get<Dim>() && each.integer() > 4;
  });
  if (const Sizes sizes = named ? sizes_in(*named) : Sizes{};
      named && random_.chance(0.5) &&
      element_count(sizes).value_or(INT64_MAX) <= largest_named_size) {
    if (named->list() || rank == 0) return sizes;
    shape[random_.chance(0.5) ? rank - 1 : random_.below(rank)] = sizes[0];
  }
  if (rank > 0 && random_.chance(0.06)) shape[random_.below(rank)] = 0;
  return shape;
}

std::optional<Datum> Draws::literal_where(bool (*fits)(const Datum&)) {
  std::vector<const Datum*> fitting;
  for (const Datum& literal : literals_) {
    if (fits(literal)) fitting.push_back(&literal);
  }
  return fitting.empty() || !random_.chance(0.25) ? std::nullopt
                                                  : std::optional(*random_.pick(fitting));
}

int64_t Draws::axis(int64_t rank) { return random_.between(-rank, rank - 1); }

Sizes Draws::axes(int64_t rank, int64_t count) {
  Sizes all(rank);
  std::iota(all.begin(), all.end(), 0);
  if (random_.chance(0.8)) random_.shuffle(all);
  all.resize(std::min(count, rank));
  if (random_.chance(0.6)) std::ranges::sort(all);
  const bool negative = random_.chance(0.4);
  for (int64_t& each : all) each -= negative && random_.chance(0.7) ? rank : 0;
  return all;
}

Sizes Draws::repeat(int64_t count, std::initializer_list<int64_t> choices) {
  Sizes list(std::max<int64_t>(count, 0), *choices.begin());
  if (random_.chance(0.8)) std::ranges::generate(list, [&] { return random_.pick(choices); });
  return list;
}

Sizes Draws::broadcastable(const Sizes& shape) {
  if (random_.chance(0.35)) return shape;
  if (random_.chance(0.08)) return repeat(std::ssize(shape) + 1, {1});
  Sizes result(shape.begin() + random_.between(0, std::ssize(shape)), shape.end());
  for (int64_t& size : result)
    size = size == 1 && random_.chance(0.3) ? random_.between(0, 3)
           : random_.chance(0.5)            ? 1
                                            : size;
  if (result.size() == shape.size() && random_.chance(0.25))
    result.insert(result.begin(), random_.between(1, 2));
  return result;
}

Sizes Draws::reshape_target(const Sizes& shape) {
  Sizes target = shape;
  for (int64_t edits = random_.between(0, 2); edits > 0; --edits) {
    const auto at = target.begin() + random_.between(0, std::ssize(target) - 1);
    const int64_t kind = target.empty() ? 0 : random_.between(0, 3);
    if (kind == 0) target.insert(target.begin() + random_.between(0, std::ssize(target)), 1);
    if (kind == 1) random_.shuffle(target);
    if (kind == 2 && at + 1 != target.end()) at[1] *= at[0], target.erase(at);
    if (kind == 3 && *at % 2 == 0) *at /= 2, target.insert(at, 2);
  }
  for (size_t i = 0; i < std::min(target.size(), shape.size()); ++i)
    target[i] = target[i] == shape[i] && random_.chance(0.35) ? 0 : target[i];
  if (!target.empty() && random_.chance(0.35)) target[random_.below(target.size())] = -1;
  return target;
}

Sizes Draws::partition(int64_t whole, size_t parts) {
  Sizes sizes(std::max<size_t>(parts, 1));
  for (int64_t i = 0; i < whole; ++i) ++sizes[random_.below(sizes.size())];
  return sizes;
}

std::string Draws::equation(const Site& site) {
  std::string text;
  std::string letters;
  for (size_t i = 0; i < site.inputs.size(); ++i) {
    std::string term =
        std::string("abcdefgh").substr(0, std::min<size_t>(input_sizes(site, i).size() + 1, 8));
    if (i > 0 && term.size() > 2) term.erase(term.size() - 3, 1), term += 'z';
    term.pop_back();
    if (random_.chance(0.3)) random_.shuffle(term);
    std::ranges::copy_if(term, std::back_inserter(letters),
                         [&](char c) { return letters.find(c) == std::string::npos; });
    text += (i > 0 ? "," : "") + term;
  }
  if (!letters.empty() && random_.chance(0.8)) letters.erase(random_.below(letters.size()), 1);
  if (random_.chance(0.3)) random_.shuffle(letters);
  text += "->" + letters;
  if (!random_.chance(0.25)) return text;
  // An ellipsis takes the place of the first label, or of all.
  const std::regex hidden(random_.chance(0.7) ? "a" : "[a-z]+");
  return std::regex_replace(text, hidden, "...");
}

std::string Draws::text(const Site& site, const AttributeSpec& spec) {
  if (const auto literal =
          literal_where([](const Datum& each) { return each.get<std::string>() != nullptr; }))
    return literal->text();
  if (spec.name == "equation") return equation(site);
  if (const std::vector<Attribute> choices = attribute_choices(site.step->op, spec);
      !choices.empty())
    return Datum::of(choices[random_.chance(0.3) ? 0 : random_.below(choices.size())]).text();
  return spec.fallback ? Datum::of(*spec.fallback).text() : "";
}

int64_t Draws::integer(const Site& site, const AttributeSpec& spec) {
  const std::string& name = spec.name;
  const auto rank = std::ssize(input_sizes(site, 0));
  if (name == "stash_type" || name == "softmax_precision") return 1;
  if (names_element_type(name)) {
    if (const auto literal =
            literal_where([](const Datum& each) { return each.get<ElementType>() != nullptr; }))
      return literal->integer().value_or(1);
    return random_.chance(0.15)
               ? static_cast<int64_t>(type_)
               : random_.pick<int64_t>({1, 1, 2, 3, 4, 5, 6, 6, 7, 7, 9, 10, 10, 11, 12, 13, 16});
  }
  if (name == "axis")
    return site.step->op->is("Flatten") ? random_.between(-rank, rank) : axis(rank);
  if (name == "start" || name == "end") return random_.between(-rank - 1, rank + 1);
  if (name == "num_outputs") return std::ssize(site.step->outputs);
  if (name == "hidden_size") return 2;
  if (name == "blocksize" || name == "block_size") return random_.pick<int64_t>({2, 2, 2, 3, 4});
  if (name == "p" || name == "num_groups") return random_.between(1, 4);
  if (name == "size") return random_.pick<int64_t>({1, 3, 3});
  if (name == "group" || name.ends_with("heads")) return random_.between(1, 2);
  const auto literal = literal_where([](const Datum& each) { return each.get<Dim>() != nullptr; });
  // Most that are left are flags, for which other numbers mean nothing.
  const bool is_flag = spec.fallback && (Datum::of(*spec.fallback).integer().value_or(0) & ~1) == 0;
  return literal && !is_flag ? literal->integer().value_or(0) : random_.between(0, 1);
}

Sizes Draws::integers(const Site& site, const AttributeSpec& spec) {
  if (const auto literal = literal_where(is_integer_list)) return sizes_in(*literal);
  const auto rank = std::ssize(input_sizes(site, 0));
  if (spec.name == "perm") {
    Sizes perm(rank + (rule_.numerics == Numerics::lossy && random_.chance(0.2)));
    std::iota(perm.begin(), perm.end(), 0);
    if (random_.chance(0.9)) random_.shuffle(perm);
    return perm;
  }
  if (spec.name == "kernel_shape" && site.input(1)) {
    const Sizes weights = input_sizes(site, 1);
    return {weights.begin() + std::min<ptrdiff_t>(2, std::ssize(weights)), weights.end()};
  }
  if (spec.name == "pads") return repeat(2 * (rank - 2), {0, 0, 1});
  if (spec.name == "output_padding") return repeat(rank - 2, {0, 0, 1});
  if (spec.name == "axes") return axes(rank, random_.between(1, rank));
  return spec.name == "shape" ? any_shape() : repeat(rank - 2, {1, 1, 2, 2, 3});
}

std::optional<Attribute> Draws::attribute(const Site& site, const AttributeSpec& spec) {
  if (spec.name == "broadcast") return std::nullopt;
  if (spec.name == "output_shape" || spec.name == "activations")
    return special_attribute(site, spec);
  switch (spec.kind) {
    case AttributeKind::integer: return Attribute::of(spec.name, integer(site, spec));
    case AttributeKind::integers: return Attribute::of(spec.name, integers(site, spec));
    case AttributeKind::string: return Attribute::of(spec.name, text(site, spec));
    case AttributeKind::tensor: return Attribute::of(spec.name, data(type_, {1}, false));
    case AttributeKind::real:
      if (spec.name == "epsilon")
        return Attribute::of(spec.name, random_.pick({1e-12F, 1e-5F, 1e-2F, 1.0F}));
      return Attribute::of(
          spec.name,
          static_cast<float>(data(ElementType::float32, {}, spec.name == "scale")->real_at(0)));
    default: return std::nullopt;
  }
}

TensorPtr Draws::data(ElementType type, const Sizes& dims, bool positive) {
  const auto one = [&] {
    if (const auto literal =
            literal_where([](const Datum& each) { return each.get<double>() || each.get<Dim>(); }))
      return literal->number().value_or(0);
    if (rule_.numerics == Numerics::close && is_real(type) && random_.chance(0.03))
      return random_.pick<double>({300, -300, 1e-3});
    if (rule_.numerics == Numerics::exact && is_real(type) && random_.chance(0.06))
      return random_.pick<double>({INFINITY, -INFINITY, NAN});
    return random_.chance(0.5) ? random_.pick<double>({0, 0, 1, 1, -1, 2, -2, 0.5, 3})
                               : random_.uniform(-4, 4);
  };
  std::vector<double> numbers(element_count(dims).value_or(0), one());
  if (numbers.size() > 1 && random_.chance(0.7))
    std::ranges::generate(numbers, [&] { return random_.uniform(-3, 3); });
  if (numbers.size() > 1 && random_.chance(0.15)) numbers[random_.below(numbers.size())] = one();
  for (double& number : numbers) {
    if (positive || !is_signed(type)) number = std::abs(number) + (positive ? 0.25 : 0);
    if (!is_real(type) && !holds(type, std::trunc(number))) number = 0;
  }
  return tensor_of(type, dims, numbers);
}

ElementType Draws::type_of(const Site& site, size_t index, TypeSet allowed) {
  const Formal& formal = formal_of(site, index);
  for (size_t i = 0; i < site.inputs.size() && !formal.type_variable.empty(); ++i) {
    if (site.input(i) && formal_of(site, i).type_variable == formal.type_variable)
      return site.input(i)->type;
  }
  const TypeSet types = formal.types & allowed;
  if (!types.contains(ElementType::float32) && types.contains(ElementType::int64) && index > 0)
    return ElementType::int64;
  const bool is_free = site.schema && site.schema->native && index > 0 && random_.chance(0.15);
  if (types.contains(type_) && !is_free) return type_;
  std::vector<ElementType> members = types.members();
  std::erase_if(members, [](ElementType type) { return !is_plain(type); });
  return members.empty() ? type_ : random_.pick(members);
}

Sizes Draws::product_operand(const Site& site, size_t index) {
  const bool is_gemm = site.step->op->is("Gemm");
  const bool flip_a = site.integer("transA", 0) != 0;
  const bool flip_b = site.integer("transB", 0) != 0;
  if (index == 2)
    return broadcastable({size_at(input_sizes(site, 0), flip_a ? 1 : 0),
                          size_at(input_sizes(site, 1), flip_b ? 0 : 1)});
  const Sizes other = site.input(1 - index) ? input_sizes(site, 1 - index) : shape_;
  const int64_t inner =
      size_at(other, (index == 1 ? !flip_a : flip_b || other.size() == 1) ? -1 : -2);
  Sizes shape{inner, random_.chance(0.5) ? inner : random_.between(1, 3)};
  if (index == 0 ? !flip_a : flip_b) std::swap(shape[0], shape[1]);
  if (is_gemm || random_.chance(0.5)) return shape;
  if (random_.chance(0.25)) return {inner};
  const Sizes batch =
      other.size() > 2 ? broadcastable({other.begin(), other.end() - 2}) : repeat(1, {1, 2, 3});
  shape.insert(shape.begin(), batch.begin(), batch.end());
  return shape;
}

Sizes Draws::shape_of(const Site& site, size_t index) {
  const std::string& op = site.step->op->name;
  if (op == "MatMul" || op == "Gemm" || (op == "MatMulInteger" && index < 2))
    return product_operand(site, index);
  if (op == "Range") return {};
  if (std::optional<Sizes> shape = special_shape(site, index)) return *shape;
  const auto settled =
      std::ranges::find_if(site.inputs, [](const auto& each) { return each.has_value(); });
  if (settled == site.inputs.end()) {
    if (has_trait(site.step->op, Trait::channels_first) &&
        (shape_.size() < 3 || random_.chance(0.5)))
      return random_.pick<Sizes>(
          {{1, 2, 3}, {2, 2, 3, 3}, {1, 2, 2, 2}, {1, 4, 4, 3}, {2, 1, 4}, {1, 2, 2, 3, 2}});
    return random_.chance(0.8) ? shape_ : any_shape();
  }
  Sizes first = input_sizes(site, settled - site.inputs.begin());
  const int64_t group = std::max<int64_t>(1, site.integer("group", 1));
  if (op == "QLinearConv" && index == 8) return {size_at(input_sizes(site, 3), 0)};
  if ((op.starts_with("Conv") && index == 1) || (op == "QLinearConv" && index == 3)) {
    const int64_t channels = size_at(first, 1);
    Sizes weights = op != "ConvTranspose" ? Sizes{group * random_.between(1, 2), channels / group}
                                          : Sizes{channels, random_.between(1, 2)};
    std::ranges::copy(repeat(std::ssize(first) - 2, {1, 2, 2, 3}), std::back_inserter(weights));
    return weights;
  }
  if (op.starts_with("Conv") && index == 2)
    return {op == "Conv" ? size_at(input_sizes(site, 1), 0)
                         : size_at(input_sizes(site, 1), 1) * group};
  if (has_trait(site.step->op, Trait::channels_first)) return {size_at(first, 1)};
  if (op == "Clip" || op == "Pad" || op == "Dropout" || op == "CumSum" || op == "Trilu") return {};
  if (op.ends_with("Normalization") && !first.empty()) {
    return {first.begin() + (site.integer("axis", -1) % std::ssize(first) + std::ssize(first)) %
                                std::ssize(first),
            first.end()};
  }
  if (op != "Concat") return broadcastable(first);
  if (!first.empty() && random_.chance(0.6))
    first[(site.integer("axis", 0) % std::ssize(first) + std::ssize(first)) % std::ssize(first)] =
        random_.between(0, 3);
  return first;
}

std::optional<Sizes> Draws::indices(const Site& site, size_t index) {
  const std::string& op = site.step->op->name;
  const std::string& name = formal_of(site, index).name;
  const Sizes shape = input_sizes(site, 0);
  const auto rank = std::ssize(shape);
  const int64_t length = site.input(1) && index > 1
                             ? size_at(input_sizes(site, 1), 0)
                             : random_.between(1, std::max<int64_t>(1, rank - 1));
  if (op == "Reshape" && index == 1) return reshape_target(shape);
  if (op == "Expand" && index == 1) return broadcastable(shape);
  if (op == "ConstantOfShape") return broadcastable(shape_);
  if (name == "repeats") return repeat(rank, {1, 1, 2, 0});
  if (name == "pads") {
    Sizes pads = repeat(2 * rank, {0, 0, 0, 1, 1, 2, -1});
    if (rank > 2 && random_.chance(0.7)) pads[0] = pads[1] = pads[rank] = pads[rank + 1] = 0;
    return pads;
  }
  if (name == "split")
    return partition(size_at(shape, site.integer("axis", 0)), site.step->outputs.size());
  if (name == "starts") return repeat(length, {0, 0, 1, 2, -1, -1, -2, -9, 9});
  // Drawn apart, the three lists would seldom take a whole axis, forward or backward.
  const Facts* bounds =
      name == "ends" || name == "steps" ? site.input(index == 2 ? 1 : 2) : nullptr;
  if (bounds && bounds->contents && random_.chance(0.4)) {
    Sizes list;
    for (const Dim& bound : *bounds->contents) {
      const int64_t direction = bound.upper() < 0 ? -1 : 1;
      list.push_back(name == "ends" ? direction * INT64_MAX : direction);
    }
    return list;
  }
  if (name == "ends") return repeat(length, {INT64_MAX, 1, 2, 3, 4, -1, 0, -9, -INT64_MAX});
  if (name == "steps") return repeat(length, {1, 1, 2, -1, -2});
  if (name == "K") return repeat(1, {1, 2, size_at(shape, site.integer("axis", -1))});
  if (name != "axes") return std::nullopt;
  if (op == "Slice") return axes(rank, length);
  if (op == "Pad") return axes(rank, length / 2);
  if (op == "Unsqueeze") {
    const auto count = random_.pick<int64_t>({1, 1, 2});
    return axes(rank + count, count);
  }
  Sizes chosen =
      axes(rank, op == "Squeeze" ? rank : random_.between(random_.chance(0.1) ? 0 : 1, rank));
  if (op == "Squeeze")
    std::erase_if(chosen,
                  [&](int64_t each) { return size_at(shape, each) != 1 || random_.chance(0.3); });
  return chosen;
}

Instance::Slot Draws::operand(const Site& site, size_t index, TypeSet allowed, bool constant) {
  const Formal& formal = formal_of(site, index);
  const ElementType type = type_of(site, index, allowed);
  if (std::optional<Instance::Slot> special = special_operand(site, index, type)) return *special;
  if (std::optional<Sizes> list = site.schema && site.schema->native && is_integer(type)
                                      ? indices(site, index)
                                      : std::nullopt) {
    if (const auto literal = literal_where(is_integer_list); literal && random_.chance(0.5))
      list = sizes_in(*literal);
    return Instance::constant(tensor_of(type, {std::ssize(*list)}, *list));
  }
  if (formal.name == "indices" || formal.name == "axis") {
    const Sizes shape = input_sizes(site, 0);
    const Sizes dims = formal.name == "axis"
                           ? Sizes{}
                           : random_.pick<Sizes>(
                                 {{}, {1}, {2}, {size_at(shape, site.integer("axis", 0))}, {1, 2}});
    Sizes list(element_count(dims).value_or(0));
    std::iota(list.begin(), list.end(), 0);
    if (random_.chance(0.7))
      std::ranges::generate(list, [&] {
        return axis(formal.name == "axis" ? std::ssize(shape)
                                          : size_at(shape, site.integer("axis", 0)));
      });
    Instance::Slot slot = Instance::constant(tensor_of(type, dims, list));
    if (!constant && formal.name == "indices" && random_.chance(0.4))
      slot.role = Instance::Slot::Role::input;
    return slot;
  }
  if (formal.name == "ratio")
    return Instance::constant(
        tensor_of(ElementType::float32, {}, std::vector{random_.pick({0.0, 0.5})}));
  Sizes dims = shape_of(site, index);
  if (element_count(dims).value_or(INT64_MAX) > 4 * largest_named_size) dims.assign(dims.size(), 1);
  const bool positive = formal.name.ends_with("var");
  if (constant || positive || site.step->op->is("Range") || random_.chance(index > 0 ? 0.4 : 0.02))
    return Instance::constant(data(type, dims, positive));
  return {Instance::Slot::Role::input, type, dims};
}

}  // namespace rewrite
