// A slip in a meaning could prove a wrong rule, so each is held to ONNX's own operator tests.
#include "src/lint/proof/meanings.h"

#include <fmt/format.h>

#include <cmath>

#include "interpreter/codec/decode.h"
#include "interpreter/graph/traversal.h"
#include "src/lint/proof/nodes.h"
#include "src/lint/proof/reals.h"
#include "src/measure/npz.h"
#include "tests/harness.h"

namespace rewrite::proof {
namespace {

constexpr int64_t most_compared_elements = 40;

double number_of(const Sym& element) {
  if (element.literal) return *element.literal;
  if (element.is(Sym::Kind::real)) return double_of(element.term.simplified());
  return std::stod(Z3(get_numeral_string, as_integer(element).simplified().ast()));
}

void compare(World& world, Array& made, const Tensor& expected) {
  CHECK(name_of(made.type->types().sole()) == name_of(expected.type));
  std::vector<int64_t> dims;
  for (const Expr& size : made.dims) dims.push_back(world.path.settle(size, 0, INT32_MAX));
  REQUIRE(fmt::format("{}", dims) == fmt::format("{}", expected.dims));
  const int64_t count = expected.size();
  for (int64_t flat = 0; flat < count; flat += 1 + count / most_compared_elements) {
    Index index(dims.size(), 0);
    for (int64_t rest = flat, axis = std::ssize(dims) - 1; axis >= 0; rest /= dims[axis--])
      index[axis] = rest % dims[axis];
    const Sym element = element_at(world, made, index);
    if (element.valid.simplified().truth() != true) continue;
    const double wanted = expected.real_at(flat);
    const double got = number_of(element);
    const double slack = std::max(1e-4, 2 * epsilon_of(expected.type)) * (std::abs(wanted) + 0.1);
    INFO("element ", flat, " is ", got, " and not ", wanted);
    const bool agrees =
        got == wanted || std::abs(got - wanted) <= slack || (std::isnan(got) && std::isnan(wanted));
    CHECK(agrees);
    if (!agrees) return;
  }
}

/// Returns false if the prover has no meaning for the node.
bool holds_in_test(const Node& node, const std::filesystem::path& arrays) try {
  std::set<std::string> names;
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const Value* value : *values) names.insert(value ? std::string(value->name) + " " : "");
  }
  const Feed data = read_npz(arrays, names);
  const auto tensor_of = [&](const Value* value) {
    return data.at(std::string(value->name) + " ");
  };
  const Context context;
  CasePath path(INT64_MAX);
  World world(path, Arithmetic::ieee);
  world.is_concrete = true;
  const Declarations none;
  Semantics semantics(world, none, newest_opset());
  Step step{node.op};
  for (const Attribute& attribute : node.attributes)
    step.attributes[attribute.name] = semantics.from_attribute(attribute);
  for (const Value* input : node.inputs)
    step.inputs.push_back(
        input ? semantics.from_attribute(Attribute::of("", tensor_of(input))).array : nullptr);
  // Further outputs, such as a norm's mean, have no meaning.
  const size_t count = node.op->is("Split") ? node.outputs.size() : 1;
  semantics.apply(step, count, Duty::prove);
  for (size_t i = 0; i < count; ++i) compare(world, *step.outputs[i], *tensor_of(node.outputs[i]));
  return true;
} catch (const Unsupported&) {
  return false;
} catch (const DeadEnd&) {
  return false;
} catch (const Failure& failure) {
  FAIL_CHECK("it does not follow that " << failure.what);
  return false;
}

TEST_SUITE_BEGIN("meanings");

TEST_CASE("each meaning gives what ONNX's operator tests expect") {
  // These have theirs from ONNX's function bodies.
  const std::set<std::string> by_body{"Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Softplus"};
  std::set<const Operator*> tested;
  for (const auto& entry : std::filesystem::directory_iterator(OPERATOR_TESTS)) {
    if (entry.path().extension() != ".onnx") continue;
    const Model model = decode_model(testing::read_file(entry.path()));
    const std::vector<Node*> nodes = sorted_nodes(*model.graph);
    if (nodes.empty() || !(meaning_of(nodes[0]->op) || by_body.contains(nodes[0]->op->name)))
      continue;
    // Its Exp overflows, where the meaning is read over the reals.
    if (entry.path().stem().string().ends_with("softmax_large_number")) continue;
    INFO(entry.path().stem().string());
    if (holds_in_test(*nodes[0], std::filesystem::path(entry.path()).replace_extension(".npz")))
      tested.insert(nodes[0]->op);
  }
  for (const Operator* op : onnx_operators()) {
    INFO(op->name);
    CHECK((!meaning_of(op) || tested.contains(op)));
  }
  for (const std::string& name : by_body) CHECK(tested.contains(Operator::get(name)));
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::proof
