#include "src/generate/arithmetic.h"

#include <map>

namespace rewrite {

const Arithmetic* arithmetic_of(std::string_view op) {
  using enum Arithmetic::Typing;
  static const std::map<std::string_view, Arithmetic> table{
      {"Add", {"{0} + {1}"}},
      {"Sum", {"{0} + {1}"}},
      {"Sub", {"{0} - {1}"}},
      {"Mul", {"{0} * {1}"}},
      {"Div", {"{0} / {1}"}},
      {"Max", {"larger({0}, {1})"}},
      {"Min", {"smaller({0}, {1})"}},
      {"Neg", {"-{0}"}},
      {"Abs", {"fabsf({0})"}},
      {"Sign", {"pick({0} > 0, 1, pick({0} < 0, -1, {0}))"}},
      {"Floor", {"floorf({0})"}},
      {"Ceil", {"ceilf({0})"}},
      {"Round", {"nearbyintf({0})"}},
      {"Reciprocal", {"1 / {0}"}},
      {"Sqrt", {"sqrtf({0})"}},
      {"Exp", {"exponential({0})"}},
      {"Log", {"logarithm({0})"}},
      {"Erf", {"error_function({0})"}},
      {"Sin", {"sinf({0})"}},
      {"Cos", {"cosf({0})"}},
      {"Tan", {"tanf({0})"}},
      {"Asin", {"asinf({0})"}},
      {"Acos", {"acosf({0})"}},
      {"Atan", {"atanf({0})"}},
      {"Sinh", {"sinhf({0})"}},
      {"Cosh", {"coshf({0})"}},
      {"Asinh", {"asinhf({0})"}},
      {"Acosh", {"acoshf({0})"}},
      {"Atanh", {"atanhf({0})"}},
      {"Tanh", {"hyperbolic_tangent({0})"}},
      {"Sigmoid", {"sigmoid({0})"}},
      {"Softplus", {"softplus({0})"}},
      {"Softsign", {"{0} / (1 + fabsf({0}))"}},
      {"Mish", {"{0} * hyperbolic_tangent(softplus({0}))"}},
      {"Relu", {"pick({0} < 0, 0, {0})"}},
      {"PRelu", {"pick({0} < 0, {0} * {1}, {0})"}},
      {"HardSwish", {"{0} * smaller(larger({0} * (1.0F / 6) + 0.5F, 0), 1)"}},
      {"Swish", {"{0} * sigmoid({1} * {0})", reals, {{"alpha", 1}}}},
      {"LeakyRelu", {"pick({0} < 0, {0} * {1}, {0})", reals, {{"alpha", 0.01F}}}},
      {"ThresholdedRelu", {"pick({0} > {1}, {0}, 0)", reals, {{"alpha", 1}}}},
      {"Elu", {"pick({0} < 0, {1} * (exponential({0}) - 1), {0})", reals, {{"alpha", 1}}}},
      {"Celu", {"pick({0} < 0, {1} * (exponential({0} / {1}) - 1), {0})", reals, {{"alpha", 1}}}},
      {"Selu",
       {"{2} * pick({0} <= 0, {1} * (exponential({0}) - 1), {0})",
        reals,
        {{"alpha", 1.67326319F}, {"gamma", 1.05070102F}}}},
      {"HardSigmoid",
       {"smaller(larger({0} * {1} + {2}, 0), 1)", reals, {{"alpha", 0.2F}, {"beta", 0.5F}}}},
      {"Shrink",
       {"pick({0} < -{1}, {0} + {2}, pick({0} > {1}, {0} - {2}, 0))",
        reals,
        {{"lambd", 0.5F}, {"bias", 0}}}},
      {"Equal", {"truth({0} == {1})", comparison}},
      {"Less", {"truth({0} < {1})", comparison}},
      {"LessOrEqual", {"truth({0} <= {1})", comparison}},
      {"Greater", {"truth({0} > {1})", comparison}},
      {"GreaterOrEqual", {"truth({0} >= {1})", comparison}},
      {"IsNaN", {"truth(is_nan({0}))", comparison}},
      {"Not", {"1 - {0}", logic}},
      {"And", {"{0} * {1}", logic}},
      {"Or", {"truth({0} + {1} > 0)", logic}},
      {"Xor", {"truth({0} != {1})", logic}},
  };
  const auto found = table.find(op);
  return found == table.end() ? nullptr : &found->second;
}

}  // namespace rewrite
