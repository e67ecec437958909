#include "interpreter/facts/validity.h"

#include <algorithm>
#include <array>

#include "interpreter/facts/operands.h"
#include "interpreter/facts/operators.h"

namespace rewrite {
namespace {

/// libonnx divides by these without looking.
void require_positive_windows(const Node& node) {
  for (const Attribute& attribute : node.attributes) {
    const std::string& name = attribute.name;
    const auto* list = attribute.get<std::vector<int64_t>>();
    const bool divides =
        name == "strides" || name == "group" || name == "blocksize" || name.ends_with("num_heads");
    if (divides && (list ? std::ranges::any_of(*list, [](int64_t n) { return n < 1; })
                         : node.integer(name, 1) < (name == "num_heads" ? 0 : 1))) {
      throw CannotRun{name + " must be positive"};
    }
  }
}

/// libonnx compares none of these, and the runtime aborts on some.
void check_recurrence(const Node& node, int64_t gates) {
  const Shape* data = shape_of_input(node, 0);
  require(!data || data->size() == 3, "its input does not have rank 3");
  const bool batch_first = node.integer("layout", 0) != 0;
  const Dim batch = data ? (*data)[batch_first ? 0 : 1] : Dim::unknown();
  const Dim hidden =
      node.attribute("hidden_size") ? Dim(node.integer("hidden_size", 0)) : Dim::unknown();
  const Attribute* direction = node.attribute("direction");
  const auto* name = direction ? direction->get<std::string>() : nullptr;
  const Dim directions = name && *name == "bidirectional" ? 2 : 1;
  const Shape state =
      batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  const std::array expected{Shape{directions, hidden * gates, data ? data->back() : Dim::unknown()},
                            Shape{directions, hidden * gates, hidden},
                            Shape{directions, hidden * gates * 2},
                            Shape{batch},
                            state,
                            state,
                            Shape{directions, hidden * 3}};
  for (size_t i = 0; i < expected.size(); ++i) {
    const Shape* actual = shape_of_input(node, i + 1);
    require(!actual || std::ranges::equal(*actual, expected[i], may_be_equal),
            "its weights or states do not fit its input");
  }
}

}  // namespace

namespace checks {

void convolution(const Node& node, const Schema& /*schema*/) {
  const Shape* data = shape_of_input(node, 0);
  const Shape* weights = shape_of_input(node, 1);
  if (!weights) return;
  require(weights->size() > 2 && (!data || data->size() == weights->size()),
          "its weights do not fit its input");
  const Dim group = node.integer("group", 1);
  const bool transposed = node.op->is("ConvTranspose");
  require(
      !data || are_equal((*data)[1], transposed ? (*weights)[0] : (*weights)[1] * group) != false,
      "its channels differ");
  const Shape* bias = shape_of_input(node, 2);
  require(
      !bias || (bias->size() == 1 && are_equal(bias->front(), transposed ? (*weights)[1] * group
                                                                         : (*weights)[0]) != false),
      "its bias does not fit its weights");
  const auto list = [&](std::string_view name, int64_t filler) {
    const Attribute* attribute = node.attribute(name);
    const auto* given = attribute ? attribute->get<std::vector<int64_t>>() : nullptr;
    return given ? *given : std::vector(weights->size() - 2, filler);
  };
  require(std::ranges::equal(list("output_padding", 0), list("strides", 1), std::less()),
          "its output_padding is not below its strides");
  // libonnx checks these only where it knows every shape.
  const size_t axes = weights->size() - 2;
  require(list("strides", 1).size() == axes && list("dilations", 1).size() == axes &&
              (!node.attribute("pads") || list("pads", 0).size() == 2 * axes),
          "its pads, strides or dilations do not fit its weights");
}

void slope(const Node& node, const Schema& schema) {
  const Shape* data = shape_of_input(node, 0);
  const Shape* slope = shape_of_input(node, 1);
  require(schema.since < 7 || !data || !slope || broadcasts_to(*slope, *data),
          "its slope does not fit its input");
}

/// Runtimes do not compare these, and read past the end of what is too short.
void attention(const Node& node, const Schema& /*schema*/) {
  const Shape* keys = shape_of_input(node, 1);
  const Shape* values = shape_of_input(node, 2);
  require(!keys || !values || keys->size() != values->size() || keys->empty() ||
              std::equal(keys->begin(), keys->end() - 1, values->begin(), may_be_equal),
          "its keys and values differ in shape");
  const Shape* queries = shape_of_input(node, 0);
  for (const Shape* other : {keys, values}) {
    require(
        !queries || !other || queries->empty() ||
            (other->size() == queries->size() && may_be_equal(other->front(), queries->front())),
        "its queries, keys and values differ in rank or batch");
  }
  require(!queries || !keys || queries->size() != 4 || may_be_equal(queries->back(), keys->back()),
          "its queries and keys differ in the size of a head");
  const Shape* mask = shape_of_input(node, 3);
  if (!queries || !keys || !mask || queries->size() < 3 || keys->size() < 3) return;
  const Dim heads = queries->size() == 4 ? (*queries)[1] : Dim(node.integer("q_num_heads", 1));
  // A mask may be shorter than the keys, and is then padded.
  const Dim length =
      mask->empty() || node.input(4) || is_less(keys->end()[-2], mask->back()) != true
          ? Dim::unknown()
          : keys->end()[-2];
  require(broadcasts_to(*mask, {queries->front(), heads, queries->end()[-2], length}),
          "its mask does not fit its scores");
}

void rotation(const Node& node, const Schema& /*schema*/) {
  const Shape* data = shape_of_input(node, 0);
  if (!data || data->empty() || !data->back().is_constant()) return;
  const int64_t heads = data->size() == 3 ? std::max<int64_t>(1, node.integer("num_heads", 1)) : 1;
  const int64_t rotated = node.integer("rotary_embedding_dim", 0);
  require((rotated != 0 ? rotated : data->back().value() / heads) % 2 == 0,
          "it cannot pair an odd number of elements");
}

/// libonnx and runtimes divide by the length of a chunk.
void chunk(const Node& node, const Schema& /*schema*/) {
  const auto lengths = operand_integers(node, 1);
  const Shape* shape = shape_of_input(node, 1);
  const int64_t least = shape && shape->empty() ? 1 : 0;
  require(!lengths || std::ranges::all_of(*lengths, [&](int64_t each) { return each >= least; }),
          "its chunks have no length");
}

/// libonnx reads the first element of the depth without looking.
void one_hot(const Node& node, const Schema& /*schema*/) {
  const Shape* depth = shape_of_input(node, 1);
  require(!depth || may_be_equal(product(*depth), 1), "its depth is not one number");
}

void per_channel(const Node& node, const Schema& /*schema*/) {
  for (const Shape* each : {shape_of_input(node, 1), shape_of_input(node, 2)})
    require(!each || each->size() == 1, "its scale and bias are not vectors");
}

/// The runtime looks up each n-gram of the pool in `ngram_indexes` without looking at its length.
void grams(const Node& node, const Schema& /*schema*/) {
  const auto integers = [&](std::string_view name) {
    const Attribute* attribute = node.attribute(name);
    const auto* list = attribute ? attribute->get<std::vector<int64_t>>() : nullptr;
    return list ? *list : std::vector<int64_t>();
  };
  const Attribute* words = node.attribute("pool_strings");
  const auto* strings = words ? words->get<std::vector<std::string>>() : nullptr;
  std::vector<int64_t> starts = integers("ngram_counts");
  starts.push_back(strings && !strings->empty() ? std::ssize(*strings)
                                                : std::ssize(integers("pool_int64s")));
  require(starts[0] >= 0 && std::ranges::is_sorted(starts), "its ngram_counts leave its pool");
  int64_t count = 0;
  for (int64_t n = 1; n < std::ssize(starts); ++n) count += (starts[n] - starts[n - 1]) / n;
  require(count <= std::ssize(integers("ngram_indexes")), "an n-gram of its pool has no index");
}

void rnn(const Node& node, const Schema& /*schema*/) { check_recurrence(node, 1); }
void gru(const Node& node, const Schema& /*schema*/) { check_recurrence(node, 3); }
void lstm(const Node& node, const Schema& /*schema*/) { check_recurrence(node, 4); }

}  // namespace checks

void require(bool condition, const char* reason) {
  if (!condition) throw CannotRun{reason};
}

bool may_be_equal(const Dim& a, const Dim& b) { return are_equal(a, b) != false; }

bool broadcasts_to(const Shape& part, const Shape& whole) {
  return part.size() <= whole.size() &&
         std::equal(part.rbegin(), part.rend(), whole.rbegin(), [](const Dim& a, const Dim& b) {
           return are_equal(a, 1) != false || are_equal(a, b) != false;
         });
}

void require_valid_operands(const Node& node, const Schema& schema) {
  require_positive_windows(node);
  if (const auto check = record_of(node.op).check) check(node, schema);
}

}  // namespace rewrite
