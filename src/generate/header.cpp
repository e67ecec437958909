// Writes programs as the structs that kernels/kit/formula.h describes.
#include <absl/strings/escaping.h>
#include <fmt/args.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <map>

#include "src/generate/program.h"

namespace rewrite {
namespace {

using Kind = Program::Term::Kind;

std::string literal(std::string_view text) { return '"' + absl::CEscape(text) + '"'; }

std::string_view storage_of(ElementType type) {
  if (type == ElementType::float16) return "Half";
  if (type == ElementType::bfloat16) return "Bfloat";
  return type == ElementType::boolean ? "Flag" : "float";
}

class StructWriter {
 public:
  explicit StructWriter(const Program& program)
      : program_(program), terms_(program.terms), first_stage_(terms_.size(), -1) {
    std::vector<bool> is_live(terms_.size());
    for (const Program::Port& output : program.outputs) is_live[output.term] = true;
    for (int id = static_cast<int>(terms_.size()) - 1; id >= 0; --id) {
      if (!is_live[id]) continue;
      for (const int operand : terms_[id].operands) is_live[operand] = true;
      if (terms_[id].kind == Kind::reduction) reductions_.insert(reductions_.begin(), id);
    }
    for (const Program::Port& input : program.inputs) keep(input.term);
    for (int stage = 0; stage <= last_stage(); ++stage) needs_.push_back(find_needs(stage));
    for (int stage = 0; stage <= last_stage(); ++stage) {
      filled_.push_back(cells_.size());
      for (size_t later = stage + 1; later < needs_.size(); ++later) {
        for (const int id : needs_[later]) {
          if (first_stage_[id] == stage && is_worth_keeping(id)) keep(id);
        }
      }
    }
    filled_.push_back(cells_.size());
  }

  std::string write(size_t index) const {
    std::vector<std::string> parameters;
    parameters.reserve(program_.types.size());
    for (size_t i = 0; i < program_.types.size(); ++i)
      parameters.push_back(fmt::format("class T{}", i));
    std::string folds;
    for (const int id : reductions_) folds += "Fold::" + terms_[id].code + ", ";
    std::string steps;
    for (int stage = 0; stage <= last_stage(); ++stage) steps += step(stage);
    return fmt::format(
        "template <{}>\nstruct Formula{} {{\n"
        "  using Inputs = Types<{}>;\n  using Outputs = Types<{}>;\n"
        "  static constexpr int reductions = {};\n  static constexpr int cells = {};\n"
        "  static ANYWHERE constexpr int filled_before(int stage) {{\n"
        "    const int all[]{{{}}};\n    return all[stage];\n  }}\n"
        "  static ANYWHERE constexpr Fold fold(int stage) {{\n"
        "    const Fold all[]{{{}Fold::sum}};\n    return all[stage];\n  }}\n"
        "  static Signature signature() {{\n    return {};\n  }}\n"
        "  template <int Stage>\n"
        "  static ANYWHERE float step([[maybe_unused]] const Scalars& scalars,\n"
        "                             [[maybe_unused]] float* cell, [[maybe_unused]] float* out) "
        "{{\n"
        "    {}{{\n      return 0;\n    }}\n  }}\n}};\n\n",
        fmt::join(parameters, ", "), index, types_of(program_.inputs), types_of(program_.outputs),
        reductions_.size(), cells_.size(), fmt::join(filled_, ", "), folds, signature(), steps);
  }

 private:
  int last_stage() const { return static_cast<int>(reductions_.size()); }
  void keep(int id) { cells_.try_emplace(id, cells_.size()); }

  /// What is the same along a row leaves the loop, and is computed again where it is needed.
  bool is_worth_keeping(int id) const { return terms_[id].reads_directly != 0; }

  /// The terms that a stage names, in order.
  std::vector<int> find_needs(int stage) {
    std::vector<bool> is_needed(terms_.size());
    if (stage < last_stage()) is_needed[terms_[reductions_[stage]].operands[0]] = true;
    for (const Program::Port& output : program_.outputs) {
      if (stage == last_stage()) is_needed[output.term] = true;
    }
    std::vector<int> needs;
    for (int id = static_cast<int>(terms_.size()) - 1; id >= 0; --id) {
      if (!is_needed[id]) continue;
      needs.push_back(id);
      if (terms_[id].kind != Kind::expression) continue;
      if (first_stage_[id] < 0) first_stage_[id] = stage;
      if (first_stage_[id] < stage && is_worth_keeping(id)) continue;
      for (const int operand : terms_[id].operands) is_needed[operand] = true;
    }
    std::ranges::reverse(needs);
    return needs;
  }

  std::string expression(int id) const {
    const Program::Term& term = terms_[id];
    if (term.kind == Kind::reduction)
      return fmt::format("scalars.folded[{}]",
                         std::ranges::find(reductions_, id) - reductions_.begin());
    fmt::dynamic_format_arg_store<fmt::format_context> operands;
    for (const int operand : term.operands) operands.push_back(fmt::format("v{}", operand));
    std::string code = fmt::vformat(term.code, operands);
    if (code.find('*') != std::string::npos) code += " + scalars.minus_zero";
    return term.rounded_to < 0 ? code : fmt::format("rounded<T{}>({})", term.rounded_to, code);
  }

  std::string step(int stage) const {
    std::string out = fmt::format("if constexpr (Stage == {}) {{\n", stage);
    for (const int id : needs_[stage]) {
      const auto cell = cells_.find(id);
      const std::string place = cell == cells_.end() ? "" : fmt::format("cell[{}]", cell->second);
      const std::string value = place.empty()               ? expression(id)
                                : first_stage_[id] == stage ? place + " = " + expression(id)
                                                            : place;
      out += fmt::format("      const float v{} = {};\n", id, value);
    }
    if (stage < last_stage())
      return out +
             fmt::format("      return v{};\n    }} else ", terms_[reductions_[stage]].operands[0]);
    for (size_t i = 0; i < program_.outputs.size(); ++i)
      out += fmt::format("      out[{}] = v{};\n", i, program_.outputs[i].term);
    return out + "      return 0;\n    } else ";
  }

  static std::string types_of(const std::vector<Program::Port>& ports) {
    std::string out;
    for (const Program::Port& port : ports)
      out += fmt::format("{}T{}", out.empty() ? "" : ", ", port.type);
    return out;
  }

  std::string signature() const {
    std::string attributes;
    for (const auto& [name, fallback] : program_.attributes) {
      attributes += fmt::format(
          "{{{}, {}}}, ", literal(name),
          fallback ? fmt::format("same_bits<float>({:#x}U)", std::bit_cast<uint32_t>(*fallback))
                   : "std::nullopt");
    }
    std::string outputs;
    for (const Program::Port& port : program_.outputs) {
      const Program::Term& term = terms_[port.term];
      outputs += fmt::format("{{{}, {}, {}, {}}}, ", term.reads, term.reads_directly,
                             term.least_rank, term.drops_axis);
    }
    std::string reductions;
    for (size_t stage = 0; stage < reductions_.size(); ++stage) {
      const Program::Term& term = terms_[reductions_[stage]];
      reductions += fmt::format("{{Fold::{}, {}, {}}}, ", term.code,
                                terms_[term.operands[0]].reads_directly, filled_[stage + 1]);
    }
    return fmt::format("{{{}, {}, {{{}}}, {{{}}}, {{{}}}}}", literal(program_.domain),
                       literal(program_.name), attributes, outputs, reductions);
  }

  const Program& program_;
  const std::vector<Program::Term>& terms_;
  std::vector<int> reductions_;
  std::vector<int> first_stage_;
  std::vector<std::vector<int>> needs_;
  std::map<int, size_t> cells_;
  std::vector<size_t> filled_;
};

std::vector<std::string> combinations(const std::vector<TypeSet>& types) {
  std::vector<std::string> all{""};
  for (const TypeSet& choices : types) {
    std::vector<std::string> longer;
    for (const std::string& start : all) {
      for (const ElementType type : choices.members())
        longer.push_back(fmt::format("{}{}{}", start, start.empty() ? "" : ", ", storage_of(type)));
    }
    all = std::move(longer);
  }
  return all;
}

}  // namespace

std::string formulas_header(const std::vector<Program>& programs) {
  std::string out =
      "// Written by `rewrite kernels`. Change the pack, and not this file.\n#pragma once\n\n"
      "#include \"kernels/kit/formula.h\"\n\nnamespace rewrite::kernels {\n\n";
  std::string visits;
  for (size_t i = 0; i < programs.size(); ++i) {
    out += StructWriter(programs[i]).write(i);
    for (const std::string& types : combinations(programs[i].types))
      visits += fmt::format("  visit(Formula{}<{}>{{}});\n", i, types);
  }
  return out + "template <class Visit>\nvoid for_each_formula(const Visit& visit) {\n" + visits +
         "}\n\n}  // namespace rewrite::kernels\n";
}

}  // namespace rewrite
