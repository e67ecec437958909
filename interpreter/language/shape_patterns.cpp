#include "interpreter/language/shape_patterns.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/language/builtins.h"
#include "interpreter/language/yaml_fields.h"

namespace rewrite {
namespace {

/// One entry of a tensor's list.
struct SizeItem {
  Span name;
  /// Set for a number, and for a name that the rule or its pack already has.
  std::optional<Expression> given;
  bool by_name = false;
  bool is_spread = false;
};

class ShapeReader {
 public:
  explicit ShapeReader(Rule& rule)
      : rule_(rule), names_{*rule.definitions, rule.variables, rule.expansions} {}

  std::vector<Statement> read(const YamlNode& shapes) {
    std::vector<YamlEntry> entries = entries_of(shapes, "shapes");
    // A name takes its size from a tensor that is sure to be there, where there is one.
    std::ranges::stable_partition(entries, [&](const YamlEntry& entry) {
      return rule_.variables[slot_of(*entry.first)].certain;
    });
    for (const auto& [key, list] : entries) read_tensor(*key, *list);
    for (const std::vector<Size>& sizes : sizes_) bind(sizes);
    return std::move(statements_);
  }

 private:
  using Kind = Expression::Kind;

  /// One place at which a name stands.
  struct Size {
    SizeItem item;
    Expression tensor;
    Expression value;
  };

  int slot_of(const YamlNode& key) const {
    const int slot = names_.find(Span::of(text_of(key, "a name")));
    if (slot < 0) names_.fail_unknown(key.span());
    const Variable& variable = rule_.variables[slot];
    if (variable.kind != Variable::Kind::tensor && !variable.is_constant)
      throw PackError(key.span(), "type-mismatch",
                      fmt::format("{} is not one tensor, so it has no shape", key.text.value));
    return slot;
  }

  static Expression number(const Span& span, size_t first, size_t less = 0) {
    return {.span = span, .literal = Dim(static_cast<int64_t>(first) - static_cast<int64_t>(less))};
  }

  static Expression call(std::string_view name, const Expression& argument) {
    return {.kind = Kind::call,
            .span = argument.span,
            .word = name,
            .operands = {argument},
            .builtin = &*std::ranges::find(builtins(), name, &Builtin::name)};
  }

  static Expression binary(std::string_view word, const Expression& a, const Expression& b) {
    return {.kind = Kind::binary, .span = a.span, .word = word, .operands = {a, b}};
  }

  SizeItem read_item(const YamlNode& node) {
    TokenStream tokens(Span::of(text_of(node, "a size")));
    SizeItem item{.by_name = tokens.accept("~")};
    const Token& token = tokens.peek();
    if (token.kind != Token::Kind::name && token.kind != Token::Kind::integer)
      tokens.fail("a name, a number, _ or name...");
    item.name = token.span;
    Expression size = parse_operand(tokens);
    item.is_spread = token.kind == Token::Kind::name && tokens.accept("...");
    if (!tokens.at_end() || !size.operands.empty())
      throw PackError(node.span(), "syntax",
                      "an item of shapes is a name, a number, _ or name...; name this size, and "
                      "put the arithmetic in where");
    if (token.kind == Token::Kind::integer || names_.find(item.name) >= 0 ||
        rule_.definitions->values.contains(item.name.view())) {
      const Type type = check_expression(size, names_, reads_);
      if (!(item.is_spread ? type.is_sequence() : type.is(Type::Base::integer)))
        throw PackError(item.name, "type-mismatch",
                        fmt::format("{} is {} elsewhere; give this size another name",
                                    item.name.view(), type.text()));
      item.given = std::move(size);
    }
    return item;
  }

  void read_tensor(const YamlNode& key, const YamlNode& list) {
    if (list.kind != YamlNode::Kind::sequence)
      throw PackError(list.span(), "wrong-value", "a shape is a list, as in x: [N, C, _...]");
    const Expression tensor{.kind = Kind::variable, .span = key.span(), .slot = slot_of(key)};
    rule_.variables[tensor.slot].used = true;
    reads_ = {tensor.slot};
    std::vector<SizeItem> items;
    for (const YamlNode* node : list.items) items.push_back(read_item(*node));
    const size_t count = items.size();
    const size_t spread = std::ranges::find(items, true, &SizeItem::is_spread) - items.begin();
    if (std::ranges::count(items, true, &SizeItem::is_spread) > 1)
      throw PackError(list.span(), "syntax", "a shape has at most one name...");

    const Expression shape = call("shape", tensor);
    require(key.span(), {tensor},
            binary(spread < count ? ">=" : "==", call("len", shape),
                   number(key.span(), count, spread < count)));
    for (size_t i = 0; i < count; ++i) {
      const Span& span = items[i].name;
      if (span.view() == "_") continue;
      Expression value{.kind = Kind::index,
                       .span = key.span(),
                       .operands = {shape, number(span, i, i > spread ? count : 0)}};
      if (i == spread) {
        const Expression absent{.span = span};
        value.kind = Kind::slice;
        value.operands.push_back(i + 1 == count ? absent : number(span, i + 1, count));
        value.operands.push_back(absent);
      }
      add({std::move(items[i]), tensor, std::move(value)});
    }
  }

  void add(Size size) {
    if (size.item.given) return require_equal(size, {{}, size.tensor, *size.item.given});
    const auto same = std::ranges::find(
        sizes_, size.item.name.view(), [](const auto& sizes) { return sizes[0].item.name.view(); });
    if (same == sizes_.end()) return sizes_.push_back({std::move(size)});
    if (same->front().item.is_spread != size.item.is_spread)
      throw PackError(size.item.name, "type-mismatch",
                      fmt::format("{0} and {0}... are one name", size.item.name.view()));
    // Held to the first that is written as it is, so that a ~ never loosens two plain ones.
    const auto alike = std::ranges::find_if(*same, [&](const Size& each) {
      return is_certain(each.tensor) && (size.item.by_name || !each.item.by_name);
    });
    for (const Size& earlier : alike == same->end() ? std::span(*same) : std::span(&*alike, 1))
      require_equal(size, earlier);
    same->push_back(std::move(size));
  }

  bool is_certain(const Expression& tensor) const { return rule_.variables[tensor.slot].certain; }

  void require_equal(const Size& a, const Size& b) {
    const bool by_name = a.item.by_name || b.item.by_name;
    require(a.item.name, {a.tensor, b.tensor},
            by_name ? binary("==", call("by_name", a.value), call("by_name", b.value))
                    : binary("==", a.value, b.value));
  }

  /// Nothing is asked of a tensor that is absent.
  void require(const Span& span, const std::vector<Expression>& tensors, Expression condition) {
    Statement statement{.span = span, .reads = reads_, .key = Statement::Key::shapes};
    for (const Expression& tensor : tensors) {
      statement.reads.push_back(tensor.slot);
      if (is_certain(tensor)) continue;
      const Expression absent{
          .kind = Kind::unary, .span = span, .word = "not", .operands = {call("present", tensor)}};
      condition = binary("or", absent, condition);
    }
    statement.expression = std::move(condition);
    statements_.push_back(std::move(statement));
  }

  void bind(const std::vector<Size>& sizes) {
    const SizeItem& item = sizes[0].item;
    Statement let{.span = item.name,
                  .name = item.name,
                  .expression = {.span = item.name},
                  .slot = static_cast<int>(rule_.variables.size()),
                  .key = Statement::Key::shapes};
    for (const Size& size : sizes | std::views::reverse) {
      let.reads.push_back(size.tensor.slot);
      let.expression =
          is_certain(size.tensor)
              ? size.value
              : Expression{.kind = Kind::conditional,
                           .span = item.name,
                           .operands = {size.value, call("present", size.tensor), let.expression}};
    }
    rule_.variables.push_back({.span = item.name,
                               .kind = Variable::Kind::known,
                               .type = {Type::Base::integer, item.is_spread ? 1 : 0},
                               .used = true});
    statements_.push_back(std::move(let));
  }

  Rule& rule_;
  Names names_;
  std::vector<Statement> statements_;
  /// For each name, where it stands.
  std::vector<std::vector<Size>> sizes_;
  std::vector<int> reads_;
};

}  // namespace

std::vector<Statement> read_shapes(const YamlNode& shapes, Rule& rule) {
  return ShapeReader(rule).read(shapes);
}

}  // namespace rewrite
