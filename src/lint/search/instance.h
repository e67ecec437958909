#pragma once

#include <optional>
#include <vector>

#include "interpreter/facts/catalog.h"
#include "src/lint/search/ordinary_calibration.h"

namespace rewrite {

using Sizes = std::vector<int64_t>;

/// Of one tensor. It leaves room for one long axis.
constexpr int64_t max_instance_elements = 1 << 19;

/// A small model as plain data, which is easy to copy and to vary. Attributes that became inputs
/// are held as inputs, whatever the opset.
struct Instance {
  struct Slot {
    enum class Role : uint8_t { input, constant, computed };
    Role role = Role::input;
    ElementType type = ElementType::unknown;
    /// Of an input. -3 is a symbolic dimension whose usual size is 3; equal ones are one symbol.
    Sizes dims;
    /// Of a constant; or of an input that must have these elements, such as a shape.
    TensorPtr data;
    /// A graph output although a node reads it.
    bool exposed = false;
    /// An input that declares no shape.
    bool rankless = false;
  };
  struct Step {
    const Operator* op = nullptr;
    std::vector<Attribute> attributes;
    /// Positions in `slots`; -1 for omitted ones.
    std::vector<int> inputs;
    std::vector<int> outputs;
  };

  int64_t opset = 0;
  std::vector<Slot> slots;
  std::vector<Step> steps;

  int add(Slot slot) {
    slots.push_back(std::move(slot));
    return static_cast<int>(slots.size()) - 1;
  }
  static Slot constant(TensorPtr data) {
    return {Slot::Role::constant, data->type, data->dims, data};
  }
  /// Of its inputs and constants together.
  int64_t element_total() const;

  /// Equal for instances that differ only in the positions of their slots, or in unused ones.
  std::string fingerprint() const;
  /// Empty for a model with subgraphs, functions or inputs that are not numeric tensors.
  static std::optional<Instance> of(const Model& model);
};

/// The model of an instance, with its facts.
class Built {
 public:
  /// With `symbolic` off, every dimension has its usual size.
  Built(int64_t opset, const Declarations& declarations, bool symbolic = true);
  Built(const Instance& instance, const Declarations& declarations, bool symbolic = true);

  /// Adds the instance's step at this position. Returns its node, or null if it has no form.
  Node* add_step(const Instance& instance, size_t position);
  Value* value(const Instance& instance, int slot);
  static size_t position_of(const Node& node) { return node.order - 1; }
  /// Forgets the slots from this one on, and the node that made them.
  void take_back(Node* node, size_t first_slot);

  Model model;
  Catalog catalog;
  /// Every step has a form, and can run.
  bool valid = true;
  bool complete = true;

 private:
  OrdinaryCalibration calibration_;
  std::vector<Value*> values_;
  bool symbolic_;
};

/// The sizes of a value where they are known, and 2 where they are not.
Sizes usual_sizes(const Facts& facts);

}  // namespace rewrite
