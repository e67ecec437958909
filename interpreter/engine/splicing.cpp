#include "interpreter/engine/splicing.h"

#include <algorithm>

#include "interpreter/engine/builder.h"
#include "interpreter/facts/inference.h"

namespace rewrite {
namespace {

/// A step ends after so many rewrites that get no further, so that the driver can tell an endless
/// rule.
constexpr int max_rewrites_in_place = 1000;
constexpr size_t max_inputs = 1 << 22;

/// The inputs that are still to be looked at, with room in front for what a rewrite puts back.
class Remainder {
 public:
  explicit Remainder(std::vector<Value*> values) : values_(std::move(values)) {}

  std::span<Value* const> view() const { return std::span(values_).subspan(start_); }
  void skip(size_t count) { start_ += count; }

  void put_back(const std::vector<Value*>& front) {
    if (front.size() > start_) {
      const size_t room = values_.size() + front.size();
      values_.insert(values_.begin(), room, nullptr);
      start_ += room;
    }
    start_ -= front.size();
    std::ranges::copy(front, values_.begin() + static_cast<ptrdiff_t>(start_));
  }

 private:
  std::vector<Value*> values_;
  size_t start_ = 0;
};

std::optional<Replacement> with_inputs(Node& root, std::vector<Value*> inputs,
                                       std::vector<Node*> nodes, Catalog& catalog) {
  Model& model = catalog.model();
  Node& node = *nodes.emplace_back(model.new_node(root.op, std::move(inputs), root.scope));
  node.name = root.name;
  node.attributes = root.attributes;
  node.made_by = root.made_by;
  Value* output = model.add_output(node, root.outputs[0]->name);
  const Inferred inferred = infer_node(node, catalog);
  if (!inferred.fault.empty() || contradicts(inferred.outputs[0], root.outputs[0]->facts))
    return std::nullopt;
  assign_facts(*output, inferred.outputs[0]);
  return Replacement{{&root}, std::move(nodes), {{root.outputs[0], output}}};
}

}  // namespace

std::optional<Replacement> splice_inputs(const Rule& rule, Node& root, Matcher& matcher,
                                         Catalog& catalog, Folder& folder) {
  std::vector<Value*> done;
  Remainder rest(root.inputs);
  std::vector<Node*> nodes;
  HashSet<const Node*> absorbed;
  for (int in_place = 0; !rest.view().empty() && rest.view().size() < max_inputs &&
                         in_place < max_rewrites_in_place;) {
    Patch middle;
    size_t taken = 0;
    const bool matched =
        matcher.match_at(rule, root, {done, rest.view(), &absorbed}, [&](const Match& match) {
          std::optional<Patch> built = build_middle(match, catalog, folder);
          if (!built) return false;
          middle = std::move(*built);
          taken = rest.view().size() -
                  match.bindings[rule.splice.value_or(Splice{}).after].values.size();
          absorbed.insert(match.nodes.begin(), match.nodes.end());
          return true;
        });
    if (!matched) {
      done.push_back(rest.view()[0]);
      rest.skip(1);
      in_place = 0;
      continue;
    }
    in_place += middle.results.size() >= taken;
    rest.skip(taken);
    rest.put_back(middle.results);
    std::ranges::copy(middle.nodes, std::back_inserter(nodes));
  }
  if (absorbed.empty()) return std::nullopt;
  std::ranges::copy(rest.view(), std::back_inserter(done));
  return with_inputs(root, std::move(done), std::move(nodes), catalog);
}

}  // namespace rewrite
