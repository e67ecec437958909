#include "interpreter/graph/model.h"

#include <algorithm>

namespace rewrite {
namespace {

void add_reader(ReaderIndex& index, Node& node) {
  for (const Operator* op : {node.op, static_cast<const Operator*>(nullptr)})
    index[op][node.id] = &node;
}

void add_use(Node& node, size_t index) {
  Value* value = node.inputs[index];
  if (!value) return;
  node.use_positions[index] = static_cast<uint32_t>(value->uses.size());
  value->uses.push_back({&node, static_cast<uint32_t>(index)});
  if (value->reader_index) add_reader(*value->reader_index, node);
}

void drop_use(Node& node, size_t index) {
  Value* value = node.inputs[index];
  if (!value) return;
  const uint32_t position = node.use_positions[index];
  const Use last = value->uses.back();
  value->uses[position] = last;
  last.node->use_positions[last.index] = position;
  value->uses.pop_back();
}

template <class T>
bool same_target(const std::shared_ptr<const T>& a, const std::shared_ptr<const T>& b) {
  return a == b || (a && b && *a == *b);
}

}  // namespace

bool Facts::operator==(const Facts& other) const {
  return type == other.type && shape == other.shape && same_target(contents, other.contents) &&
         same_target(container, other.container);
}

std::string Facts::text() const {
  if (container) return "container";
  if (!shape) return name_of(type) + "[]";
  std::string text = name_of(type);
  for (const Dim& dim : *shape) text += (&dim == shape->data() ? "[" : ",") + dim.text();
  return shape->empty() ? text : text + "]";
}

const Attribute* Node::attribute(std::string_view attribute_name) const {
  const auto found = std::ranges::find(attributes, attribute_name, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

int64_t Node::integer(std::string_view attribute_name, int64_t otherwise) const {
  const Attribute* found = attribute(attribute_name);
  return found && found->get<int64_t>() ? *found->get<int64_t>() : otherwise;
}

std::vector<Graph*> Node::bodies() const {
  std::vector<Graph*> all;
  for (const Attribute& each : attributes) {
    if (const auto* graphs = each.get<std::vector<Graph*>>())
      all.insert(all.end(), graphs->begin(), graphs->end());
  }
  return all;
}

bool Node::is_read() const {
  return kept ||
         std::ranges::any_of(outputs, [](const Value* value) { return value && value->is_read(); });
}

std::string Node::describe() const {
  const std::string_view label = name.empty() && output(0) ? output(0)->name : name;
  return op->full_name() + " \"" + std::string(label) + "\"";
}

bool Graph::encloses(const Graph* inner) const {
  while (inner && inner != this) inner = inner->parent();
  return inner != nullptr;
}

Model::Model() { graph = new_graph(); }

int64_t Model::opset(std::string_view domain) const {
  const auto found = opsets.find(domain);
  return found == opsets.end() ? 0 : found->second;
}

Graph* Model::new_graph() { return &graphs_.emplace_back(); }

Value* Model::new_value(std::string_view name, Graph* scope) {
  Value& value = values_.emplace_back();
  value.id = static_cast<uint32_t>(values_.size());
  value.name = name;
  value.scope = scope;
  return &value;
}

Value* Model::new_constant(std::string_view name_hint, TensorPtr tensor) {
  Value* value = new_value(name_hint, graph);
  value->generated = true;
  set_constant(*value, std::move(tensor));
  return value;
}

Node* Model::new_node(const Operator* op, std::vector<Value*> inputs, Graph* scope) {
  Node& node = nodes_.emplace_back();
  node.id = static_cast<uint32_t>(nodes_.size() - 1);
  node.op = op;
  node.inputs = std::move(inputs);
  node.scope = scope;
  return &node;
}

Value* Model::add_output(Node& node, std::string_view name_hint) {
  Value* value = new_value(name_hint, node.scope);
  value->generated = true;
  value->producer = &node;
  value->position = static_cast<uint32_t>(node.outputs.size());
  node.outputs.push_back(value);
  return value;
}

std::string_view Model::retain(std::string text) { return texts_.emplace_back(std::move(text)); }

std::string_view Model::retain(const Bytes& bytes) {
  storage_.push_back(bytes.owner);
  return bytes.view;
}

void Model::link(Node& node) {
  node.linked = true;
  node.scope->findings.clear();
  node.scope->nodes.push_back(&node);
  node.use_positions.resize(node.inputs.size());
  for (size_t i = 0; i < node.inputs.size(); ++i) add_use(node, i);
  ++linked_count_;
}

void Model::unlink(Node& node) {
  if (!node.linked) return;
  node.linked = false;
  node.scope->findings.clear();
  for (size_t i = 0; i < node.inputs.size(); ++i) drop_use(node, i);
  for (const Graph* body : node.bodies()) {
    for (Node* inner : body->nodes) unlink(*inner);
  }
  --linked_count_;
}

void Model::set_input(Node& node, size_t index, Value* value) {
  if (node.linked) drop_use(node, index);
  node.inputs[index] = value;
  if (node.linked) add_use(node, index);
}

void Model::move_uses(Value& from, Value& to) {
  if (from.scope) from.scope->findings.clear();
  for (const Use use : from.uses) {
    use.node->inputs[use.index] = &to;
    add_use(*use.node, use.index);
  }
  from.uses = {};
}

std::map<uint32_t, Node*>& Model::readers_of(Value& value, const Operator* op) {
  if (!value.reader_index) {
    value.reader_index = std::make_shared<ReaderIndex>();
    for (const Use& use : value.uses) add_reader(*value.reader_index, *use.node);
  }
  return (*value.reader_index)[op];
}

bool tracks_contents(ElementType type) {
  return type == ElementType::int64 || type == ElementType::int32 || type == ElementType::boolean;
}

Facts facts_of(const Tensor& tensor) {
  return {.type = tensor.type, .shape = Shape(tensor.dims.begin(), tensor.dims.end())};
}

void set_constant(Value& value, TensorPtr tensor) {
  value.producer = nullptr;
  value.facts = facts_of(*tensor);
  if (tracks_contents(tensor->type) && tensor->is_readable() &&
      tensor->size() <= max_tracked_elements) {
    const std::vector<int64_t> numbers = tensor->integers();
    value.facts.contents = std::make_shared<const std::vector<Dim>>(numbers.begin(), numbers.end());
  }
  value.constant = std::move(tensor);
}

bool Node::has_reference() const {
  return std::ranges::any_of(
      attributes, [](const Attribute& each) { return each.get<Attribute::Reference>(); });
}

}  // namespace rewrite
