#pragma once

#include <optional>
#include <span>
#include <vector>

#include "interpreter/engine/growth.h"
#include "interpreter/engine/replacement.h"
#include "interpreter/engine/worklist.h"
#include "interpreter/facts/catalog.h"

namespace rewrite {

/// Hears of each change before it is made.
class EditListener {
 public:
  virtual ~EditListener() = default;
  /// Returns whether the change may go ahead. One to constants only has no roots.
  virtual bool before_change(const Replacement& replacement, std::span<Node* const> matched) = 0;
  /// A change at this node is not made, as the file would grow by this many bytes.
  virtual void too_large(const Node& root, int64_t bytes) = 0;
};

/// Whether the root is an Identity that the replacement would only put back.
bool changes_nothing(const Replacement& replacement);

/// The only way in which rules and passes change a model. It keeps the interface, the scopes
/// and the worklist right. Each method is one change, and returns whether it was made.
class Editor {
 public:
  Editor(Catalog& catalog, Worklist& worklist, EditListener& listener, GrowthBudget growth)
      : catalog_(catalog),
        model_(catalog.model()),
        worklist_(worklist),
        listener_(listener),
        growth_(growth) {}

  Catalog& catalog() const { return catalog_; }
  Model& model() const { return model_; }

  /// Also removes what only the roots read. `matched` is for reports.
  bool replace(const Replacement& replacement, std::span<Node* const> matched = {});
  bool replace(Node& root, const Patch& patch) { return replace(Replacement::of(root, patch)); }
  /// Whether a constant of this size could replace the node. Ask before computing one.
  bool has_room(Node& root, int64_t bytes);
  /// Puts the nodes of one of its bodies in the place of `root`.
  bool inline_body(Node& root, Graph& body);
  /// Makes the readers of one constant read an equal one.
  bool merge_constant(Value& duplicate, Value& original);
  /// Lets go of a constant that nothing reads.
  bool allow_dropping_constant();

  /// While this is on, a change may pass the limit on growth. Its cost is still counted.
  void allow_overdraft(bool on) { may_overdraw_ = on; }

  /// Infers a node again, and passes what has changed on to its readers.
  void refresh(Node& node);

 private:
  bool affords(const Node& root, int64_t cost);
  void commit(const Replacement& replacement);
  void redirect(Value& output, Value& result, bool is_new);
  void take_producer(Value& output, Value& result);
  void forward_uses(Value& from, Value& to);
  void remove(Node& node);
  void lost_reader(Value& value);

  Catalog& catalog_;
  Model& model_;
  Worklist& worklist_;
  EditListener& listener_;
  GrowthBudget growth_;
  bool may_overdraw_ = false;
  /// For the long searches for a cycle.
  std::optional<size_t> steps_left_;
  std::vector<Node*> doomed_;
  std::vector<Value*> released_;
};

}  // namespace rewrite
