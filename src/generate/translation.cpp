#include "src/generate/translation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "interpreter/codec/decode.h"
#include "interpreter/graph/traversal.h"
#include "src/generate/arithmetic.h"

namespace rewrite {
namespace {

using Numbers = std::vector<Number>;
using Typing = Arithmetic::Typing;

constexpr int max_call_depth = 16;

struct Reduction {
  std::string_view fold;
  std::string_view before = "{0}";
  std::string_view after = "{0}";
};

const std::map<std::string_view, Reduction> reductions{
    {"ReduceSum", {"sum"}},
    {"ReduceMean", {"mean"}},
    {"ReduceProd", {"product"}},
    {"ReduceMax", {"largest"}},
    {"ReduceMin", {"smallest"}},
    {"ReduceL1", {"sum", "fabsf({0})"}},
    {"ReduceSumSquare", {"sum", "{0} * {0}"}},
    {"ReduceL2", {"sum", "{0} * {0}", "sqrtf({0})"}},
    {"ReduceLogSum", {"sum", "{0}", "logarithm({0})"}}};

/// One call of a definition.
class Call {
 public:
  Call(ProgramBuilder& builder, const Declaration& declaration, const Declarations& others,
       Call* caller = nullptr, const Node* site = nullptr)
      : out_(builder),
        others_(others),
        function_(decode_function(model_, Bytes::own(declaration.definitions[0]))),
        caller_(caller),
        site_(site),
        depth_(caller ? caller->depth_ + 1 : 0) {
    if (depth_ > max_call_depth) throw Refusal("its calls nest deeper than the limit of 16");
  }

  Numbers run(const Numbers& arguments) {
    const Graph& body = *function_.body;
    if (arguments.size() != body.inputs.size()) throw Refusal("it leaves out an input");
    for (size_t i = 0; i < arguments.size(); ++i) known_[body.inputs[i].value] = arguments[i];
    for (const Node* node : sorted_nodes(body)) {
      try {
        const Numbers results = translate(*node);
        for (size_t i = 0; i < node->outputs.size(); ++i) {
          if (i < results.size()) known_[node->outputs[i]] = results[i];
          if (i >= results.size() && node->outputs[i])
            throw Refusal("only its first output is known");
        }
      } catch (Refusal& refusal) {
        if (!caller_) refusal.op = node->op->name;
        if (!caller_ && node->output(0)) refusal.output = node->outputs[0]->name;
        throw;
      }
    }
    Numbers results;
    for (const Port& port : body.outputs) results.push_back(value_of(port.value));
    return results;
  }

 private:
  Number value_of(const Value* value) {
    if (!value) throw Refusal("it leaves out an input");
    return value->constant ? out_.constant(value->constant) : known_.at(value);
  }

  /// A float attribute, which the node that runs the kernel may give.
  Number coefficient(const Node& node, std::string_view name, std::optional<float> fallback) {
    const Attribute* attribute = node.attribute(name);
    if (attribute && attribute->kind != AttributeKind::real)
      throw Refusal(fmt::format("its attribute {} is no float", name));
    if (attribute && attribute->get<float>()) return out_.number(*attribute->get<float>());
    if (!attribute && !fallback) throw Refusal(fmt::format("it lacks the attribute {}", name));
    if (!attribute) return out_.number(*fallback);
    const std::string outer(attribute->get<Attribute::Reference>()->name);
    for (const Attribute& each : function_.attribute_defaults) {
      if (each.name == outer && each.get<float>()) fallback = *each.get<float>();
    }
    return caller_ ? caller_->coefficient(*site_, outer, fallback)
                   : out_.attribute(outer, fallback);
  }

  Numbers translate(const Node& node) {
    for (const Attribute& attribute : node.attributes) {
      if (attribute.get<Attribute::Reference>() && attribute.kind != AttributeKind::real)
        throw Refusal(
            fmt::format("it takes {} from an attribute that is no float", attribute.name));
    }
    if (!node.op->domain.empty()) return call(node);
    const std::string& op = node.op->name;
    if (op == "Constant") return {constant(node)};
    if (op == "LayerNormalization" || op == "RMSNormalization") return normalization(node);
    if (const Arithmetic* arithmetic = arithmetic_of(op)) return {elementwise(node, *arithmetic)};
    if (reductions.contains(op)) return {reduction(node, reductions.at(op))};
    if (op == "Softmax" || op == "LogSoftmax") return {softmax(node)};
    if (op == "ReduceLogSumExp") return {log_sum_exp(node)};
    if (op == "Pow") return {power(node)};
    if (op == "Clip") return {clip(node)};
    if (op == "Gelu") return {gelu(node)};
    return {other(node)};
  }

  Numbers operands(const Node& node) {
    Numbers all;
    for (const Value* input : node.inputs) all.push_back(value_of(input));
    return all;
  }

  Number real(const Value* input) {
    Number value = value_of(input);
    out_.narrow(value.type, ProgramBuilder::reals());
    return value;
  }

  Number like(const Number& first, const Value* input) {
    Number value = value_of(input);
    out_.unite(first.type, value.type);
    return value;
  }

  int flag_type() { return out_.new_type(ProgramBuilder::only(ElementType::boolean)); }

  Numbers call(const Node& node) {
    for (const auto& other : others_) {
      if (other->schema.op == node.op && !other->definitions.empty())
        return Call(out_, *other, others_, this, &node).run(operands(node));
    }
    throw Refusal("it has no definition");
  }

  Number constant(const Node& node) {
    if (const TensorPtr tensor = constant_of(node)) return out_.constant(tensor);
    return coefficient(node, "value_float", std::nullopt);
  }

  Number elementwise(const Node& node, const Arithmetic& arithmetic) {
    Numbers all = operands(node);
    for (const Number& each : all) out_.unite(all[0].type, each.type);
    if (arithmetic.typing == Typing::logic) out_.unite(all[0].type, flag_type());
    if (arithmetic.typing != Typing::logic && !node.op->is("Equal"))
      out_.narrow(all[0].type, ProgramBuilder::reals());
    if (node.op->is("Sum") || node.op->is("Max") || node.op->is("Min")) {
      for (size_t i = 1; i < all.size(); ++i)
        all[0] = out_.compute(arithmetic.code, {all[0], all[i]});
      return all[0];
    }
    for (const auto& [name, fallback] : arithmetic.coefficients)
      all.push_back(coefficient(node, name, fallback));
    return out_.compute(arithmetic.code, all,
                        arithmetic.typing == Typing::comparison ? flag_type() : -1);
  }

  Number other(const Node& node) {
    if (node.op->is("Identity")) return value_of(node.input(0));
    if (node.op->is("CastLike"))
      return out_.cast(value_of(node.input(0)), value_of(node.input(1)).type);
    if (node.op->is("Cast")) {
      const auto to = static_cast<ElementType>(node.integer("to", 0));
      return out_.cast(value_of(node.input(0)), out_.new_type(ProgramBuilder::only(to)));
    }
    if (node.op->is("IsInf")) {
      return out_.compute(
          fmt::format("truth({0} * truth({{0}} == INFINITY) + {1} * truth({{0}} == -INFINITY) > 0)",
                      int{node.integer("detect_positive", 1) != 0},
                      int{node.integer("detect_negative", 1) != 0}),
          {real(node.input(0))}, flag_type());
    }
    if (node.op->is("Mod") && node.integer("fmod", 0) != 0) {
      const Number dividend = real(node.input(0));
      return out_.compute("fmodf({0}, {1})", {dividend, like(dividend, node.input(1))});
    }
    if (node.op->is("Mean")) {
      Number total = real(node.input(0));
      for (size_t i = 1; i < node.inputs.size(); ++i)
        total = out_.compute("{0} + {1}", {total, like(total, node.input(i))});
      return out_.compute(fmt::format("{{0}} / {}", node.inputs.size()), {total});
    }
    if (!node.op->is("Where")) throw Refusal("kernels do not have that operator");
    const Number condition = value_of(node.input(0));
    out_.unite(condition.type, flag_type());
    const Number yes = value_of(node.input(1));
    return out_.compute("pick({2} != 0, {0}, {1})", {yes, like(yes, node.input(2)), condition});
  }

  Number power(const Node& node) {
    const Number base = real(node.input(0));
    Number exponent = value_of(node.input(1));
    const Tensor* known = exponent.constant.get();
    if (exponent.type < 0)
      exponent = out_.cast(exponent, out_.new_type(ProgramBuilder::only(ElementType::float32)));
    const double value = known && known->dims.empty() ? known->real_at(0) : 0;
    if (value == 2) return out_.compute("{0} * {0}", {base});
    if (value == 3) return out_.compute("{0} * {0} * {0}", {base});
    // A power differs from the root at minus infinity and minus zero.
    if (value == 0.5 || value == -0.5) {
      const Number root =
          out_.compute("pick({0} == -INFINITY, INFINITY, sqrtf({0}) + 0.0F)", {base});
      return value > 0 ? root : out_.compute("1 / {0}", {root});
    }
    return out_.compute("powf({0}, {1})", {base, exponent});
  }

  Number clip(const Node& node) {
    Number value = real(node.input(0));
    for (const size_t side : {1, 2}) {
      const char* name = side == 1 ? "min" : "max";
      if (!node.input(side) && !node.attribute(name)) continue;
      const Number bound = node.input(side)
                               ? like(value, node.input(side))
                               : coefficient(node, name, side == 1 ? -INFINITY : INFINITY);
      value = out_.compute(side == 1 ? "larger({0}, {1})" : "smaller({0}, {1})", {value, bound});
    }
    return value;
  }

  Number gelu(const Node& node) {
    const Attribute* way = node.attribute("approximate");
    const bool by_tanh = way && way->get<std::string>() && *way->get<std::string>() == "tanh";
    return out_.compute(by_tanh ? "{0} * sigmoid({0} * (1.59576912F + 0.0713548163F * {0} * {0}))"
                                : "0.5F * {0} * (1 + error_function({0} * 0.707106781F))",
                        {real(node.input(0))});
  }

  static void require_last(const std::vector<int64_t>& axes) {
    if (axes != std::vector<int64_t>{-1})
      throw Refusal("a kernel reduces only the last axis, written as the constant -1");
  }

  /// The operand of a reduction, which must be over its last axis.
  Number rows_of(const Node& node) {
    const Attribute* listed = node.attribute("axes");
    const TensorPtr given = node.input(1) ? value_of(node.input(1)).constant : nullptr;
    require_last(listed && listed->get<std::vector<int64_t>>()
                     ? *listed->get<std::vector<int64_t>>()
                 : given && is_integer(given->type) ? given->integers()
                                                    : std::vector<int64_t>{});
    return real(node.input(0));
  }

  Number log_sum_exp(const Node& node) {
    const Number x = rows_of(node);
    const bool keeps_axis = node.integer("keepdims", 1) != 0;
    const auto top = [&](bool with_axis) {
      return out_.compute("pick(fabsf({0}) == INFINITY, 0, {0})",
                          {out_.reduce("largest", x, with_axis)});
    };
    const Number shift = top(true);
    const Number terms = out_.compute("exponential({0} - {1})", {x, shift});
    return out_.compute("logarithm({0}) + {1}",
                        {out_.reduce("sum", terms, keeps_axis), keeps_axis ? shift : top(false)});
  }

  Number reduction(const Node& node, const Reduction& how) {
    const Number terms = out_.compute(how.before, {rows_of(node)});
    return out_.compute(how.after,
                        {out_.reduce(how.fold, terms, node.integer("keepdims", 1) != 0)});
  }

  Number softmax(const Node& node) {
    const bool is_old = function_.opsets.contains("") && function_.opsets.at("") < 13;
    require_last({node.integer("axis", is_old ? 1 : -1)});
    const Number x = real(node.input(0));
    const Number shifted = out_.compute("{0} - {1}", {x, out_.reduce("largest", x)});
    const Number weights = out_.compute("quick_exponential({0})", {shifted});
    const Number total = out_.reduce("sum", weights);
    if (node.op->is("Softmax"))
      return out_.compute("{0} * {1}", {weights, out_.compute("1 / {0}", {total})});
    return out_.compute("{0} - {1}", {shifted, out_.compute("logarithm({0})", {total})});
  }

  Numbers normalization(const Node& node) {
    require_last({node.integer("axis", -1)});
    const bool centres = node.op->is("LayerNormalization");
    const Number x = real(node.input(0));
    const Number mean = centres ? out_.reduce("mean", x) : Number();
    const Number centred = centres ? out_.compute("{0} - {1}", {x, mean}) : x;
    const Number variance = out_.reduce("mean", out_.compute("{0} * {0}", {centred}));
    const int stash = out_.new_type(ProgramBuilder::only(ElementType::float32));
    const Number factor = out_.compute("1 / sqrtf({0} + {1})",
                                       {variance, coefficient(node, "epsilon", 1e-5F)}, stash);
    Number y = out_.compute("{0} * {1} * {2}", {centred, factor, like(x, node.input(1))});
    if (node.input(2)) y = out_.compute("{0} + {1}", {y, like(x, node.input(2))});
    if (!centres) return {y};
    return {y, out_.compute("{0}", {mean}, stash), factor};
  }

  ProgramBuilder& out_;
  const Declarations& others_;
  Model model_;
  Function function_;
  Call* caller_;
  const Node* site_;
  int depth_;
  std::map<const Value*, Number> known_;
};

}  // namespace

Program translate(const Declaration& declaration, const Declarations& others) {
  ProgramBuilder builder;
  Numbers inputs;
  for (const Formal& formal : declaration.schema.inputs) inputs.push_back(builder.input(formal));
  return builder.finish(declaration.schema, Call(builder, declaration, others).run(inputs));
}

}  // namespace rewrite
