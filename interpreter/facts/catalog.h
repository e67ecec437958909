#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "interpreter/facts/schema.h"

namespace rewrite {

/// An operator that a rule pack declares.
struct Declaration {
  Schema schema;
  /// The version of its domain.
  int64_t version = 1;
  /// FunctionProtos that say the same; the first that has a form in a model's opset is used.
  std::vector<std::string> definitions;
};

using Declarations = std::vector<std::shared_ptr<const Declaration>>;

/// The operators of one model: ONNX's at its opsets, its own functions, and those packs declare.
class Catalog {
 public:
  Catalog(Model& model, Declarations declarations);

  Model& model() const { return model_; }
  /// Null for an operator that is not understood.
  const Schema* schema(const Operator* op);
  /// The body that a node calls, or null.
  const Function* function(const Node& node);
  /// Whether a new node of this operator would mean here what the rule's author meant.
  bool can_emit(const Operator* op);
  /// Whether the node is ONNX's own, has no body, and may be computed ahead of time or once for
  /// two.
  bool is_pure(const Node& node);

  /// Notes that a rule has put this operator in the model.
  void note_emitted(const Operator* op);
  /// Imports the domains of the emitted operators that are still in use, and stores their
  /// definitions. With `all`, those of declared operators that the model came with too.
  void store_definitions(bool all = false);

 private:
  struct Entry {
    bool filled = false;
    bool emitted = false;
    bool emittable = false;
    const Schema* schema = nullptr;
    const Declaration* declaration = nullptr;
    const Function* function = nullptr;
  };

  Entry& entry_at(const Operator* op);
  Entry& entry(const Operator* op);
  int64_t domain_version(const Operator* op);
  void fill(const Operator* op, Entry& entry);
  const Function* usable_definition(const Declaration& declaration);
  bool has_form(Function& function);
  void store(const Operator* op);

  Model& model_;
  Declarations declarations_;
  std::deque<Entry> entries_;
  std::deque<Function> functions_;
};

}  // namespace rewrite
