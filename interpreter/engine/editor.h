#pragma once

#include <span>
#include <vector>

#include "interpreter/engine/worklist.h"
#include "interpreter/facts/catalog.h"
#include "interpreter/graph/expansion.h"

namespace rewrite {

/// Hears of each change before it is made.
class EditListener {
 public:
  virtual ~EditListener() = default;
  /// Returns whether the change may go ahead. `root` is null for a change to constants only.
  virtual bool before_change(const Node* root, std::span<Node* const> matched,
                             const Patch& patch) = 0;
};

/// Whether `root` is an Identity that the patch would only put back.
bool changes_nothing(const Node& root, const Patch& patch);

/// The only way in which rules and passes change a model. It keeps the interface, the scopes
/// and the worklist right. Each method is one change, and returns whether it was made.
class Editor {
 public:
  Editor(Catalog& catalog, Worklist& worklist, EditListener& listener)
      : catalog_(catalog), model_(catalog.model()), worklist_(worklist), listener_(listener) {}

  Catalog& catalog() const { return catalog_; }
  Model& model() const { return model_; }

  /// Puts `patch` in the place of `root`, and removes what only `root` read. The patch has a
  /// result for each output that is read. `matched` is for reports.
  bool replace(Node& root, const Patch& patch, std::span<Node* const> matched = {});
  /// Puts the nodes of one of its bodies in the place of `root`.
  bool inline_body(Node& root, Graph& body);
  /// Makes the readers of one constant read an equal one.
  bool merge_constant(Value& duplicate, Value& original);
  /// Lets go of a constant that nothing reads.
  bool allow_dropping_constant();

  /// Infers a node again, and passes what has changed on to its readers.
  void refresh(Node& node);

 private:
  void commit(Node& root, const Patch& patch);
  void redirect(Value& output, Value& result, bool is_new);
  void take_producer(Value& output, Value& result);
  void forward_uses(Value& from, Value& to);
  void remove(Node& node);
  void lost_reader(Value& value);

  Catalog& catalog_;
  Model& model_;
  Worklist& worklist_;
  EditListener& listener_;
  std::vector<Node*> doomed_;
  std::vector<Value*> released_;
};

}  // namespace rewrite
