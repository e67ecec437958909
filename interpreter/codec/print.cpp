#include "interpreter/codec/print.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <ranges>

#include "interpreter/codec/layout.h"
#include "interpreter/codec/type_codec.h"

namespace rewrite {
namespace {

template <class Range, class Print>
std::string join(const Range& items, const Print& print, std::string_view separator = ", ") {
  std::vector<std::string> texts;
  for (const auto& item : items) texts.push_back(print(item));
  return fmt::format("{}", fmt::join(texts, separator));
}

/// With a point, as the parser would otherwise read an integer.
template <class Real>
std::string real_text(Real number) {
  std::string text = fmt::format("{}", number);
  if (std::isfinite(number) && text.find('.') == std::string::npos)
    text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

std::string element_text(const Tensor& tensor, int64_t index, bool parsable) {
  if (tensor.type == ElementType::uint64)
    return std::to_string(static_cast<uint64_t>(tensor.integer_at(index)));
  if (!is_real(tensor.type)) return std::to_string(tensor.integer_at(index));
  if (tensor.type == ElementType::float64) return real_text(tensor.real_at(index));
  if (tensor.type == ElementType::float32 || !parsable)
    return real_text(static_cast<float>(tensor.real_at(index)));
  // ONNX text gives 16-bit floats by their bits.
  const auto byte = [&](int64_t at) {
    return static_cast<uint8_t>(tensor.data.view[2 * index + at]);
  };
  return std::to_string(byte(0) + 256 * byte(1));
}

std::string elements_text(const Tensor& tensor, int64_t most, bool parsable) {
  if (!tensor.is_readable()) return "...";
  return join(std::views::iota(int64_t{0}, std::min(most, tensor.size())),
              [&](int64_t i) { return element_text(tensor, i, parsable); }) +
         (tensor.size() > most ? ", ..." : "");
}

std::string type_text(const Tensor& tensor) {
  return Facts{.type = tensor.type, .shape = Shape(tensor.dims.begin(), tensor.dims.end())}.text();
}

std::string attribute_value(const Attribute& attribute) {
  const auto quoted = [](const std::string& text) { return fmt::format("{:?}", text); };
  if (const auto* number = attribute.get<int64_t>()) return std::to_string(*number);
  if (const auto* number = attribute.get<float>()) return real_text(*number);
  if (const auto* text = attribute.get<std::string>()) return quoted(*text);
  if (const auto* list = attribute.get<std::vector<int64_t>>())
    return fmt::format("[{}]", fmt::join(*list, ","));
  if (const auto* list = attribute.get<std::vector<float>>())
    return "[" + join(*list, real_text<float>, ",") + "]";
  if (const auto* list = attribute.get<std::vector<std::string>>())
    return "[" + join(*list, quoted, ",") + "]";
  if (const TensorPtr tensor = attribute.tensor())
    return type_text(*tensor) + " {" + elements_text(*tensor, 64, true) + "}";
  return "...";
}

class Printer {
 public:
  explicit Printer(const Model& model) : layout_(model, *model.graph) {}

  std::string graph(const Graph& graph, const std::string& indent) const {
    const auto port = [&](const Port& each) {
      return declared_facts(each.source).text() + " " + name(each.value);
    };
    std::string text =
        "g (" + join(graph.inputs, port) + ") => (" + join(graph.outputs, port) + ")";
    if (const auto& constants = layout_.part(graph).constants; !constants.empty()) {
      text += "\n" + indent + "<" +
              join(
                  constants,
                  [&](const Value* value) {
                    return type_text(*value->constant) + " " + name(value) + " = {" +
                           elements_text(*value->constant, INT64_MAX, true) + "}";
                  },
                  ",\n " + indent) +
              ">";
    }
    return text + " {\n" + nodes(graph, indent + "  ", false) + indent + "}";
  }

  std::string nodes(const Graph& graph, const std::string& indent, bool as_pattern) const {
    const auto operand = [&](const Value* value) {
      if (!as_pattern || !value || !value->constant) return name(value);
      const Tensor& tensor = *value->constant;
      if (tensor.dims.empty()) return elements_text(tensor, 1, false);
      return tensor.size() <= 16 ? "[" + elements_text(tensor, 16, false) + "]" : name(value);
    };
    std::string text;
    for (const Port& port : graph.outputs) {
      if (as_pattern && port.value->constant)
        text += indent + name(port.value) + " = " + operand(port.value) + "\n";
    }
    for (const Node* node : layout_.part(graph).nodes) {
      const std::string attributes = join(node->attributes, [&](const Attribute& attribute) {
        const auto* bodies = attribute.get<std::vector<Graph*>>();
        const auto* list = attribute.get<std::vector<int64_t>>();
        return attribute.name + (list && list->empty() && !as_pattern ? ": ints=" : "=") +
               (bodies ? this->graph(*bodies->front(), indent) : attribute_value(attribute));
      });
      text += fmt::format("{}{} = {}{}({})\n", indent,
                          join(node->outputs, [&](const Value* value) { return name(value); }),
                          node->op->full_name(), attributes.empty() ? "" : "<" + attributes + ">",
                          join(node->inputs, operand));
    }
    return text;
  }

 private:
  std::string name(const Value* value) const {
    return value ? std::string(layout_.name(value)) : "\"\"";
  }

  Layout layout_;
};

}  // namespace

std::string print_model(const Model& model) {
  const std::string opsets = join(model.opsets, [](const auto& entry) {
    return fmt::format("\"{}\": {}", entry.first, entry.second);
  });
  return fmt::format("<ir_version: {}, opset_import: [{}]>\n{}\n", model.ir_version, opsets,
                     Printer(model).graph(*model.graph, ""));
}

std::string print_nodes(const Model& model) { return Printer(model).nodes(*model.graph, "", true); }

std::string print_tensor(const Tensor& tensor, int64_t most) {
  return type_text(tensor) + " {" + elements_text(tensor, most, false) + "}";
}

std::string print_attributes(const Node& node) {
  return join(node.attributes, [](const Attribute& attribute) {
    return attribute.name + "=" + attribute_value(attribute);
  });
}

}  // namespace rewrite
