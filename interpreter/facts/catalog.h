#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "interpreter/facts/schema.h"
#include "interpreter/facts/target.h"
#include "interpreter/graph/expansion.h"

namespace rewrite {

struct Text;

/// An operator that a rule pack declares.
struct Declaration {
  Schema schema;
  /// The version of its domain.
  int64_t version = 1;
  /// FunctionProtos that say the same; the first that has a form in a model's opset is used.
  std::vector<std::string> definitions;
  /// Where the first is written.
  const Text* text = nullptr;
  /// False for an operator of the runtime itself, whose definition only says what its kernel does.
  bool stored = true;
  /// It is declared only with this target; empty for always.
  std::string target;
};

using Declarations = std::vector<std::shared_ptr<const Declaration>>;

/// Those that hold with these targets. One for no target hides one for a target.
Declarations declared_with(const Declarations& all, std::span<const std::string> targets);

/// The opset of a definition that is not stored, unless it names another.
constexpr int64_t default_definition_opset = 18;

/// The operators of one model: ONNX's at its opsets, its own functions, and those packs declare.
class Catalog {
 public:
  Catalog(Model& model, Declarations declarations, std::vector<const Target*> targets = {});

  /// For a snapshot of the model of `original`.
  Catalog(Model& model, const Catalog& original);

  Model& model() const { return model_; }
  /// The model's, except inside a definition that has its own.
  int64_t opset(std::string_view domain = "") const {
    return domain.empty() && own_opset_ != 0 ? own_opset_ : model_.opset(domain);
  }
  /// The catalog by which the body of a function is read.
  Catalog& inside(const Function& function);
  /// The nodes that a call stands for, not linked.
  Patch expand(const Node& call, const Function& function);
  const std::vector<const Target*>& targets() const { return targets_; }
  /// A target of this run that cannot run the operator, or null.
  const Target* target_lacking(const Operator* op) const;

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
  void store(const Operator* op, bool all);
  void record_outputs(const Node& node);
  void drop_readers_of_absent(Patch& patch);

  Model& model_;
  Declarations declarations_;
  std::vector<const Target*> targets_;
  int64_t own_opset_ = 0;
  std::map<int64_t, std::unique_ptr<Catalog>> at_other_opsets_;
  std::deque<Entry> entries_;
  std::deque<Function> functions_;
};

}  // namespace rewrite
