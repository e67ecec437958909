#include "src/lint/tests/expectation.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "interpreter/codec/decode.h"
#include "interpreter/codec/libonnx.h"
#include "interpreter/engine/literals.h"
#include "interpreter/engine/matcher.h"
#include "interpreter/graph/traversal.h"
#include "interpreter/language/rule_check.h"
#include "src/measure/comparison.h"

namespace rewrite {
namespace {

/// Compares two graphs from their outputs upward.
class Isomorphism {
 public:
  explicit Isomorphism(Catalog& catalog) : catalog_(catalog) {}

  bool graphs(const Graph& a, const Graph& b) {
    if (a.inputs.size() != b.inputs.size() || sorted_nodes(a).size() != sorted_nodes(b).size())
      return false;
    for (size_t i = 0; i < a.inputs.size(); ++i) partners_[a.inputs[i].value] = b.inputs[i].value;
    return std::ranges::equal(a.outputs, b.outputs, [&](const Port& x, const Port& y) {
      return values(x.value, y.value);
    });
  }

 private:
  bool values(const Value* a, const Value* b) {
    if (!a || !b) return a == b;
    if (a->constant && b->constant)
      return !find_difference(*a->constant, *b->constant,
                              {.relative = 4 * epsilon_of(a->constant->type)});
    if (const auto found = partners_.find(a); found != partners_.end()) return found->second == b;
    if (!a->producer || !b->producer ||
        a->producer->outputs.size() != b->producer->outputs.size() || partners_.size() > 2000)
      return false;
    for (size_t i = 0; i < a->producer->outputs.size(); ++i)
      partners_[a->producer->outputs[i]] = b->producer->outputs[i];
    return partners_[a] == b && nodes(*a->producer, *b->producer);
  }

  bool nodes(const Node& a, const Node& b) {
    const auto at_default = [&](const Node& node, const Attribute& attribute) {
      return is_at_default(node, catalog_.schema(node.op), attribute);
    };
    const auto is_in_b = [&](const Attribute& attribute) {
      const Attribute* other = b.attribute(attribute.name);
      const auto* bodies = attribute.get<std::vector<Graph*>>();
      if (!other || !bodies || other->kind != attribute.kind)
        return other ? other->same_value(attribute) : at_default(a, attribute);
      return graphs(*bodies->front(), *other->get<std::vector<Graph*>>()->front());
    };
    return a.op == b.op &&
           std::ranges::equal(a.inputs, b.inputs,
                              [&](const Value* x, const Value* y) { return values(x, y); }) &&
           std::ranges::all_of(a.attributes, is_in_b) &&
           std::ranges::all_of(b.attributes, [&](const Attribute& attribute) {
             return a.attribute(attribute.name) || at_default(b, attribute);
           });
  }

  Catalog& catalog_;
  std::map<const Value*, const Value*> partners_;
};

void allow_rounding(Term& term) {
  term.approximate = true;
  for (AttributeTerm& attribute : term.attributes) allow_rounding(attribute.value);
  std::ranges::for_each(term.operands, allow_rounding);
}

/// Adds a root that reads one value for each graph output: the one of that name, or else the next
/// that no line reads. The engine may have put an Identity behind it to keep the output's name.
void add_root(Rule& rule, const Graph& graph, const Operator* op, const Span& span) {
  std::set<int> read;
  for_each_term(rule.match, [&](const Term& term) { read.insert(term.slot); });
  std::vector<int> ends;
  std::map<std::string_view, int> by_name;
  for (const Line& line : rule.match) {
    for (const Term& output : line.outputs) {
      if (output.slot < 0) continue;
      const bool names_output =
          std::ranges::count(graph.outputs, output.name.view(),
                             [](const Port& port) { return port.value->name; }) > 0;
      if (names_output) by_name[output.name.view()] = output.slot;
      if (!names_output && !read.contains(output.slot)) ends.insert(ends.begin(), output.slot);
    }
  }
  Term root{.kind = Term::Kind::call, .span = span, .name = span, .op = op};
  for (const Port& port : graph.outputs) {
    Term value{.kind = Term::Kind::anything, .span = span, .name = span};
    if (by_name.contains(port.value->name) || !ends.empty()) {
      value.kind = Term::Kind::tensor;
      value.slot = by_name.contains(port.value->name) ? by_name[port.value->name] : ends.back();
      if (!by_name.contains(port.value->name)) ends.pop_back();
    }
    const Term copy{.kind = Term::Kind::call,
                    .span = span,
                    .name = span,
                    .op = Operator::get("Identity"),
                    .operands = {value}};
    root.operands.push_back({.kind = Term::Kind::choice, .span = span, .operands = {value, copy}});
  }
  rule.match.push_back({{}, std::move(root)});
}

bool matches_pattern(Catalog& catalog, const Text& expect, const PackContext& context) {
  Model& model = catalog.model();
  Rule rule;
  rule.numerics = Numerics::lossy;
  check_match(rule, Span::of(expect), context, true);
  for (Line& line : rule.match) allow_rounding(line.term);
  for (Variable& variable : rule.variables) variable.shared = true;
  Node& root = *model.new_node(Operator::get("Outputs", "rewrite.test"), {}, model.graph);
  for (const Port& port : model.graph->outputs) root.inputs.push_back(port.value);
  add_root(rule, *model.graph, root.op, Span::of(expect));
  std::map<std::string_view, const Value*> leaves;
  for (const Port& port : model.graph->inputs) leaves[port.value->name] = port.value;
  for_each_node(*model.graph, [&](const Node& node) {
    for (const Value* input : node.inputs) {
      if (input && input->constant && !input->generated) leaves[input->name] = input;
    }
  });
  return Matcher(catalog).match(rule, root, [&](const Match& match) {
    std::set<const Value*> renamed;
    for (size_t slot = 0; slot < rule.variables.size(); ++slot) {
      const Variable& variable = rule.variables[slot];
      const Binding& binding = match.bindings[slot];
      if (variable.line >= 0 && !binding.bound) return false;
      if (variable.kind != Variable::Kind::tensor || variable.line >= 0 || !binding.value) continue;
      const auto leaf = leaves.find(variable.name());
      if (leaf != leaves.end() ? leaf->second != binding.value
                               : binding.value->producer || !renamed.insert(binding.value).second)
        return false;
    }
    return std::set(match.nodes.begin(), match.nodes.end()).size() ==
           sorted_nodes(*model.graph).size() + 1;
  });
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  for (const auto line : std::views::split(text, '\n')) {
    if (!line.empty()) lines.emplace_back(line.begin(), line.end());
  }
  return lines;
}

}  // namespace

bool meets_expectation(Catalog& result, const Text& expect, const PackContext& context) {
  if (expect.value.find("=>") == std::string::npos) return matches_pattern(result, expect, context);
  const Model expected = decode_model(parse_model_text(expect.value, result.model().opset()));
  return Isomorphism(result).graphs(*expected.graph, *result.model().graph);
}

std::string line_diff(std::string_view expected, std::string_view actual) {
  const std::vector<std::string_view> old_lines = lines_of(expected);
  const std::vector<std::string_view> new_lines = lines_of(actual);
  std::string out = "  --- expected\n  +++ result";
  auto next = new_lines.begin();
  const auto catch_up = [&](auto until) {
    for (; next != until; ++next) out += "\n  + " + std::string(*next);
  };
  for (const std::string_view line : old_lines) {
    const auto same = std::find(next, new_lines.end(), line);
    if (same != new_lines.end()) catch_up(same), ++next;
    out += (same == new_lines.end() ? "\n  - " : "\n    ") + std::string(line);
  }
  catch_up(new_lines.end());
  return out;
}

}  // namespace rewrite
