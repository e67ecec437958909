// The part of inspection.h that counts multiply-adds.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "interpreter/facts/operands.h"
#include "interpreter/facts/operators.h"
#include "interpreter/graph/traversal.h"
#include "src/inspect/inspection.h"

namespace rewrite {
namespace {

struct Extent {
  /// Takes every size that is not fixed as 1.
  bool is_fixed_part = false;

  /// The product of a value's sizes from `first` up to `last`; negative ones count from the end.
  Dim operator()(const Value* value, int first = 0, std::optional<int> last = {}) const {
    if (!value || !value->facts.shape) return is_fixed_part ? 1 : Dim::unknown();
    Shape shape = *value->facts.shape;
    if (is_fixed_part) std::ranges::replace_if(shape, std::not_fn(&Dim::is_constant), Dim(1));
    const auto at = [&](int axis) {
      return std::clamp<ptrdiff_t>(axis < 0 ? axis + std::ssize(shape) : axis, 0,
                                   std::ssize(shape));
    };
    const ptrdiff_t end = last ? at(*last) : std::ssize(shape);
    return product(std::span(shape.begin() + std::min(at(first), end), shape.begin() + end));
  }
};

Dim einsum_work(const Node& node, Extent extent) {
  const auto* written = node.attribute("equation")->get<std::string>();
  std::map<char, Dim> sizes;
  size_t input = 0;
  int axis = 0;
  for (const char c : written->substr(0, written->find("->"))) {
    if (c == '.') return Dim::unknown();
    if (c == ',') ++input, axis = 0;
    if (std::isalpha(static_cast<unsigned char>(c)) == 0) continue;
    sizes.emplace(c, extent(node.input(input), axis, axis + 1));
    ++axis;
  }
  Dim work = input > 0 ? 1 : 0;
  for (const auto& entry : sizes) work = work * entry.second;
  return work;
}

/// 0 for an operator that is no product of matrices.
Dim work_of(const Node& node, Extent extent) {
  const std::string& op = node.op->name;
  const Value* output = node.output(0);
  if (op == "MatMulNBits") return extent(node.input(0)) * node.integer("N", 0);
  if (op == "Gemm" || op == "FusedGemm" || op == "QGemm")
    return extent(node.input(0)) * extent(output, -1);
  if (op.find("MatMul") != std::string::npos) return extent(output) * extent(node.input(0), -1);
  if (op == "ConvTranspose") return extent(node.input(0)) * extent(node.input(1), 1);
  if (op == "QLinearConv") return extent(output) * extent(node.input(3), 1);
  if (op == "Conv" || op == "ConvInteger" || op == "FusedConv")
    return extent(output) * extent(node.input(1), 1);
  if (node.op->is("Einsum") && !node.invalid) return einsum_work(node, extent);
  if (node.op->is("Attention") || op == "MultiHeadAttention") {
    const Value* past = node.input(op == "Attention" ? 4 : 6);
    return (extent(node.input(0)) + extent(output ? output : node.input(0))) *
           (extent(node.input(1), -2, -1) + (past ? extent(past, -2, -1) : 0));
  }
  if (has_trait(node.op, Trait::recurrent))
    return extent(node.input(0), 0, 2) * (extent(node.input(1)) + extent(node.input(2)));
  return 0;
}

}  // namespace

Dim count_multiply_adds(const Node& node) { return work_of(node, {}); }

Inspection::Work count_multiply_adds(const Model& model) {
  Inspection::Work work;
  // One sum holds only so many terms.
  std::vector<Dim> sums{0};
  Dim fixed_parts = 0;
  for (const Node* node : all_sorted_nodes(*model.graph)) {
    const Dim own = count_multiply_adds(*node).by_name();
    // How often a body runs is not known.
    if (own.is_unknown() || own.text().find('?') != std::string::npos ||
        (node->scope->owner && !own.is(0))) {
      ++work.unknown_nodes;
      const Dim part = work_of(*node, {.is_fixed_part = true});
      fixed_parts = fixed_parts + (part.is_constant() ? part : 1);
    } else if (const Dim sum = sums.back() + own; !sum.is_unknown()) {
      sums.back() = sum;
    } else {
      sums.push_back(own);
    }
  }
  std::vector<std::string> parts;
  std::ranges::transform(sums, std::back_inserter(parts), &Dim::text);
  if (work.unknown_nodes > 0) {
    std::erase(parts, "0");
    parts.push_back(fixed_parts.text() + "*?");
  }
  work.formula = fmt::format("{}", fmt::join(parts, "+"));
  return work;
}

}  // namespace rewrite
