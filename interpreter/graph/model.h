#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "interpreter/graph/attribute.h"
#include "interpreter/graph/dim.h"
#include "interpreter/graph/operator.h"
#include "interpreter/graph/tensor.h"

namespace rewrite {

struct Node;
class Calibration;

/// What is known of a value on every run that gets as far as computing it.
struct Facts {
  ElementType type = ElementType::unknown;
  std::optional<Shape> shape;
  /// The elements of a small integer or bool tensor, or null.
  std::shared_ptr<const std::vector<Dim>> contents;
  /// The TypeProto, without shapes, of a sequence, map or optional. Null for a tensor.
  std::shared_ptr<const std::string> container;

  bool operator==(const Facts& other) const;
  /// As in ONNX text: `float[batch,3]`.
  std::string text() const;
};

struct Use {
  Node* node;
  uint32_t index;
};

/// Some of a value's readers by operator and id; see `Model::readers_of`.
using ReaderIndex = std::map<const Operator*, std::map<uint32_t, Node*>>;

struct Value {
  enum class Origin : uint8_t { computed, input, initializer, sparse_initializer };

  std::string_view name;
  /// Null for inputs and constants.
  Node* producer = nullptr;
  /// The graph that defines it. A constant is visible everywhere and is placed when written.
  Graph* scope = nullptr;
  /// Reads by nodes, from inner graphs too.
  std::vector<Use> uses;
  /// Kept only once it has been asked for.
  std::shared_ptr<ReaderIndex> reader_index;
  TensorPtr constant;
  Facts facts;
  /// The ValueInfoProto that the model had for it. Only its element type is trusted.
  std::string_view recorded;
  uint32_t id = 0;
  /// How many times it is an output of `scope`.
  uint32_t output_count = 0;
  /// Where it probably is among its producer's outputs.
  uint32_t position = 0;
  /// How far below it a match has started that looked at it.
  uint16_t watch_depth = 0;
  Origin origin = Origin::computed;
  /// Its name and its producer must stay.
  bool kept = false;
  /// Its name is only a hint, and yields to those that the model came with.
  bool generated = false;
  /// A match failed because this value has other readers.
  bool blocks_match = false;
  /// A graph output whose declared shape may be wrong. A runtime would plan other values by that
  /// shape, so it gains no readers.
  bool misdeclared = false;

  bool is_read() const { return !uses.empty() || output_count > 0 || kept; }
};

struct Node {
  const Operator* op = nullptr;
  std::string_view name;
  /// Null stands for an omitted input or output. Once linked, change inputs through `Model`.
  std::vector<Value*> inputs;
  std::vector<Value*> outputs;
  std::vector<Attribute> attributes;
  /// For each input, where this node is in that value's `uses`.
  std::vector<uint32_t> use_positions;
  Graph* scope = nullptr;
  /// The NodeProto that this was read from, for the fields that pass through.
  std::string_view source;
  /// Of a new node: the NodeProto whose doc string and metadata it carries on.
  std::string_view heritage;
  /// The `once` rules that made it, or the node that it replaces.
  std::vector<std::string_view> made_by;
  /// Equal, and not 0, in all the nodes that one firing of a choice has made.
  uint32_t chosen_with = 0;
  uint32_t id = 0;
  /// Never less than that of a node it depends on. New nodes take that of the one they replace.
  uint32_t order = 0;
  bool linked = false;
  bool kept = false;
  /// It breaks its operator's rules, so it cannot run.
  bool invalid = false;
  /// It has the name of the node that it helps to replace, and is written with a suffix.
  bool auxiliary = false;

  Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  Value* output(size_t index) const { return index < outputs.size() ? outputs[index] : nullptr; }
  const Attribute* attribute(std::string_view attribute_name) const;
  int64_t integer(std::string_view attribute_name, int64_t otherwise) const;
  std::vector<Graph*> bodies() const;
  /// Inside a function: whether the caller gives one of its attributes.
  bool has_reference() const;
  bool is_read() const;
  /// For messages: `Add "name"`, with its first output in place of a missing name.
  std::string describe() const;
};

/// An input or output of a graph.
struct Port {
  Value* value = nullptr;
  /// The declaration, a ValueInfoProto whose name is ignored.
  std::string_view source;
  /// The initializer of an input that the caller may override.
  TensorPtr fallback;
};

struct Graph {
  /// The node whose body this is.
  Node* owner = nullptr;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// In no order, and with removed nodes among them; see `sorted_nodes`.
  std::vector<Node*> nodes;
  /// Constants that the file held, which are written even if nothing reads them.
  std::vector<Value*> unread_constants;
  /// The Constant nodes that became constants, so that they can be found by name.
  std::vector<Node*> constant_nodes;
  std::vector<Port> sparse_initializers;
  /// Initializers that a training graph may change.
  std::vector<Port> trained;
  std::string_view source;

  /// The body of one of the model's functions, whose ports are no part of the interface.
  bool is_function = false;

  /// What analyses have found out, by their own keys. Any change to its nodes clears this.
  mutable std::map<std::pair<const void*, const Value*>, std::shared_ptr<const void>> findings;

  Graph* parent() const { return owner ? owner->scope : nullptr; }
  bool encloses(const Graph* inner) const;
};

using Opsets = std::map<std::string, int64_t, std::less<>>;

struct Function {
  const Operator* op = nullptr;
  std::string_view overload;
  Graph* body = nullptr;
  Opsets opsets;
  std::vector<std::string_view> attribute_names;
  std::vector<Attribute> attribute_defaults;
  std::string_view source;
  /// It came from a rule pack and not with the model.
  bool from_pack = false;
  /// It only describes a kernel that the runtime has, and is never written.
  bool describes_kernel = false;
};

/// A model, and the owner of its graphs, nodes and values. Their addresses never change.
class Model {
 public:
  Model();

  Graph* graph = nullptr;
  int64_t ir_version = 0;
  Opsets opsets;
  std::vector<Function> functions;
  std::string_view source;

  /// Whether axes of the inputs that have one name are taken to have one size.
  bool trusts_dim_names = true;
  /// The names of the targets that it is being rewritten for.
  std::vector<std::string> targets;
  /// What its values are on real inputs, or null.
  Calibration* calibration = nullptr;
  /// It was made up, so its names and its interface mean nothing.
  bool anonymous = false;
  /// Rules fire wherever they are right, whether or not their `when` says that it pays.
  bool ignores_when = false;

  /// Zero if the model does not import the domain.
  int64_t opset(std::string_view domain = "") const;

  Graph* new_graph();
  Value* new_value(std::string_view name, Graph* scope);
  Value* new_constant(std::string_view name_hint, TensorPtr tensor);
  /// A node that is not yet part of its scope and does not count as a reader.
  Node* new_node(const Operator* op, std::vector<Value*> inputs, Graph* scope);
  Value* add_output(Node& node, std::string_view name_hint);
  /// Makes text or bytes last as long as the model.
  std::string_view retain(std::string text);
  std::string_view retain(const Bytes& bytes);

  void link(Node& node);
  /// Takes the node, and all in its bodies, out of the graph.
  void unlink(Node& node);
  static void set_input(Node& node, size_t index, Value* value);
  static void move_uses(Value& from, Value& to);
  /// The readers that have this operator, or all for null, by id. Some may no longer be readers.
  static std::map<uint32_t, Node*>& readers_of(Value& value, const Operator* op);

  size_t linked_count() const { return linked_count_; }
  /// Ids of nodes and values are below these.
  uint32_t node_id_bound() const { return static_cast<uint32_t>(nodes_.size()); }
  uint32_t value_id_bound() const { return static_cast<uint32_t>(values_.size()) + 1; }

  /// A model to try changes on. It has the same ids, and shares this one's weights and text, so it
  /// must not outlive it.
  Model snapshot() const;
  /// The one of this model that has the id of one of another's.
  Node& twin_of(const Node& node) { return nodes_[node.id]; }
  Value& twin_of(const Value& value) { return values_[value.id - 1]; }

  Model(Model&&) = default;
  Model& operator=(Model&&) = default;
  ~Model() = default;

 private:
  std::deque<Graph> graphs_;
  std::deque<Node> nodes_;
  std::deque<Value> values_;
  std::deque<std::string> texts_;
  std::vector<std::shared_ptr<const Storage>> storage_;
  size_t linked_count_ = 0;
};

/// The most elements of which `Facts::contents` keeps track.
constexpr int64_t max_tracked_elements = 64;

bool tracks_contents(ElementType type);
/// Its type and shape.
Facts facts_of(const Tensor& tensor);
/// Turns a value into a constant.
void set_constant(Value& value, TensorPtr tensor);

}  // namespace rewrite
