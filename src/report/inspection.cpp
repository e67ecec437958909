// The reports of `inspect` and `compare`.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "src/inspect/comparison.h"
#include "src/report/json.h"
#include "src/report/report.h"

namespace rewrite {
namespace {

using Rows = std::vector<std::pair<std::string, std::string>>;

std::string section(std::string_view heading, const Rows& rows) {
  size_t width = 0;
  for (const auto& row : rows) width = std::max(width, std::min<size_t>(row.first.size(), 60));
  std::string out = rows.empty() ? "" : fmt::format("\n{}\n", heading);
  for (const auto& [name, value] : rows) out += fmt::format("  {:<{}}  {}\n", name, width, value);
  return out;
}

Rows tensor_rows(const std::vector<Inspection::Tensor>& tensors) {
  Rows rows;
  for (const Inspection::Tensor& tensor : tensors) {
    if (!tensor.has_initializer)
      rows.emplace_back(tensor.name, tensor.facts.text() +
                                         (tensor.bytes > 0 ? ", " + size_text(tensor.bytes) : ""));
  }
  if (const auto hidden = std::ssize(tensors) - std::ssize(rows); hidden > 0)
    rows.emplace_back(fmt::format("and {} with an initializer", hidden),
                      "see --freeze-initializers");
  return rows;
}

Rows largest_first(const std::map<std::string, int64_t>& counts, std::string (*text)(int64_t)) {
  std::vector<std::pair<std::string, int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  Rows rows;
  for (const auto& [name, count] : sorted) rows.emplace_back(name, text(count));
  return rows;
}

std::string domain_name(const std::string& domain) { return domain.empty() ? "ai.onnx" : domain; }

std::string heading_of(const Inspection& model) {
  std::vector<std::string> opsets;
  for (const auto& [domain, version] : model.opsets)
    opsets.push_back(fmt::format("{} {}", domain_name(domain), version));
  return fmt::format("{}: {}, {}, IR version {}, opset {}\n", model.model, size_text(model.bytes),
                     counted(total(model.operators), "node"), model.ir_version,
                     fmt::join(opsets, ", "));
}

std::string work_text(const Inspection::Work& work) {
  if (work.unknown_nodes > 0)
    return fmt::format("unknown, as the sizes or trips of {} depend on the data",
                       counted(work.unknown_nodes, "node"));
  // A longer one cannot be read.
  constexpr size_t longest_formula = 120;
  return work.formula.size() <= longest_formula
             ? work.formula
             : "they depend on the sizes of the inputs; inspect a copy made with --input-shape";
}

Json tensors_json(const std::vector<Inspection::Tensor>& tensors, bool are_weights) {
  Json list = Json::array();
  for (const Inspection::Tensor& tensor : tensors) {
    Json shape = tensor.facts.shape ? Json::array() : Json();
    for (const Dim& size : tensor.facts.shape.value_or(Shape{}))
      shape.push_back(size.is_constant()  ? Json(size.value())
                      : size.is_unknown() ? Json()
                                          : Json(size.text()));
    list.push_back(
        {{"name", tensor.name},
         {"type", tensor.facts.container ? tensor.facts.text() : name_of(tensor.facts.type)},
         {"shape", shape}});
    list.back()[are_weights ? "bytes" : "has_initializer"] =
        are_weights ? Json(tensor.bytes) : Json(tensor.has_initializer);
  }
  return list;
}

Json model_json(const Inspection& model) {
  Json json{{"version", 1},
            {"model", model.model},
            {"bytes", model.bytes},
            {"ir_version", model.ir_version},
            {"opsets", Json::object()},
            {"inputs", tensors_json(model.inputs, false)},
            {"outputs", tensors_json(model.outputs, false)},
            {"nodes", total(model.operators)},
            {"operators", model.operators},
            {"bytes_by_type", model.bytes_by_type},
            {"largest_weights", tensors_json(model.largest_weights, true)},
            {"duplicate_weights", Json::array()},
            {"multiply_adds", model.multiply_adds.formula},
            {"uncounted_nodes", model.multiply_adds.unknown_nodes}};
  for (const auto& [domain, version] : model.opsets) json["opsets"][domain_name(domain)] = version;
  for (const Inspection::Duplicates& group : model.duplicates)
    json["duplicate_weights"].push_back(
        {{"names", group.names}, {"bytes", group.bytes}, {"sampled", group.is_sampled}});
  if (!model.chains) return json;
  json["patterns"] = Json::array();
  for (const Inspection::Chain& chain : *model.chains)
    json["patterns"].push_back({{"match", chain.match}, {"count", chain.count}});
  return json;
}

}  // namespace

std::string inspection_text(const Inspection& inspection) {
  constexpr size_t most_groups = 10;
  constexpr size_t most_names = 4;
  Rows duplicates;
  for (const auto& group : std::span(inspection.duplicates)
                               .first(std::min(inspection.duplicates.size(), most_groups))) {
    duplicates.emplace_back(
        fmt::format("{} x {}{}", group.names.size(), size_text(group.bytes),
                    group.is_sampled ? ", by samples" : ""),
        fmt::format(
            "{}{}",
            fmt::join(std::span(group.names).first(std::min(group.names.size(), most_names)), ", "),
            group.names.size() > most_names ? ", ..." : ""));
  }
  std::string out =
      heading_of(inspection) + section("Inputs", tensor_rows(inspection.inputs)) +
      section("Outputs", tensor_rows(inspection.outputs)) +
      section("Operators", largest_first(inspection.operators,
                                         [](int64_t count) { return std::to_string(count); })) +
      section("Weights by type", largest_first(inspection.bytes_by_type, size_text)) +
      section("Largest weights", tensor_rows(inspection.largest_weights)) +
      section("Duplicate weights", duplicates) + "\nMultiply-adds\n  " +
      work_text(inspection.multiply_adds) + "\n";
  if (inspection.chains) {
    out += "\nCommonest chains\n";
    for (const Inspection::Chain& chain : *inspection.chains)
      out += fmt::format("  # {}\n  match: {}\n", counted(chain.count, "time"), chain.match);
  }
  return printable(out);
}

std::string inspection_json(const Inspection& inspection) { return dump(model_json(inspection)); }

std::string comparison_text(const ModelComparison& comparison) {
  const auto& [a, b] = comparison.models;
  std::string out =
      fmt::format("A is {}B is {}\n{}\nMultiply-adds\n  A  {}\n  B  {}\n\n", heading_of(a),
                  heading_of(b), changed_operators(a.operators, b.operators, "A", "B", false),
                  work_text(a.multiply_adds), work_text(b.multiply_adds));
  if (const auto& check = comparison.check; check && comparison.difference.empty()) {
    return printable(out + fmt::format("The outputs agree at {}.\nIn ONNX Runtime {} the largest "
                                       "error is {:.2g}, and {:.2g} is allowed.\n",
                                       fmt::join(check->samples, "; "), comparison.runtime,
                                       check->largest_error, check->tolerance));
  }
  out += fmt::format("They differ: {}\n", comparison.difference);
  if (!comparison.first_value.empty())
    out += fmt::format("The first common value at which they part is \"{}\".\n",
                       comparison.first_value);
  return printable(out);
}

std::string comparison_json(const ModelComparison& comparison) {
  const auto text = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
  const auto& check = comparison.check;
  const bool differ = !comparison.difference.empty();
  return dump({{"version", 1},
               {"a", model_json(comparison.models[0])},
               {"b", model_json(comparison.models[1])},
               {"differ", differ},
               {"difference", text(comparison.difference)},
               {"first_value", text(comparison.first_value)},
               {"runtime", text(comparison.runtime)},
               {"samples", check ? Json(check->samples) : Json::array()},
               {"largest_error", check && !differ ? Json(check->largest_error) : Json()},
               {"tolerance", check ? Json(check->tolerance) : Json()}});
}

}  // namespace rewrite
