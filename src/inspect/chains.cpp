// The part of inspection.h that finds the commonest chains of nodes.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "interpreter/facts/operators.h"
#include "interpreter/graph/hash_map.h"
#include "interpreter/graph/traversal.h"
#include "src/inspect/inspection.h"

namespace rewrite {
namespace {

constexpr size_t longest_chain = 4;
constexpr size_t widest_node = 8;
constexpr size_t most_listed_chains = 20;

bool is_word(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) {
    return c < 0x80 && (std::isalnum(c) != 0 || c == '_' || c == '.');
  });
}

bool can_be_written(const Node& node, Catalog& catalog) {
  return node.outputs.size() == 1 && node.outputs[0] && node.inputs.size() <= widest_node &&
         !node.invalid && node.bodies().empty() && is_word(node.op->full_name()) &&
         !node.op->is("Constant") && (!node.op->domain.empty() || catalog.schema(node.op));
}

/// A chain, from its root upward, in the syntax of `match`.
class Writer {
 public:
  explicit Writer(std::span<const Node* const> chain) : chain_(chain) {}

  std::string call(size_t position) {
    const Node& node = *chain_[position];
    std::vector<std::string> operands;
    for (const Value* input : node.inputs) {
      const bool is_link =
          input && position + 1 < chain_.size() && input->producer == chain_[position + 1];
      operands.push_back(is_link ? call(position + 1) : name_of(input));
    }
    bool has_attributes = false;
    for (const Attribute& attribute : node.attributes) {
      const MovedAttribute* moved = moved_attribute(node.op, attribute.name);
      if (moved && operands.size() <= moved->input) operands.resize(moved->input + 1, "_");
      has_attributes |= !moved;
    }
    return fmt::format("{}{}({})", node.op->full_name(), has_attributes ? "<..._>" : "",
                       fmt::join(operands, ", "));
  }

 private:
  std::string name_of(const Value* value) {
    if (!value) return "\"\"";
    // Whether two constants happen to be one says nothing of the pattern.
    if (value->constant) return fmt::format("@c{}", ++constants_);
    const auto found = std::ranges::find(tensors_, value) - tensors_.begin();
    if (found == std::ssize(tensors_)) tensors_.push_back(value);
    return found == 0 ? "x" : fmt::format("x{}", found + 1);
  }

  std::span<const Node* const> chain_;
  std::vector<const Value*> tensors_;
  int constants_ = 0;
};

struct Occurrences {
  int64_t count = 0;
  size_t length = 0;
  /// The chains that are one node shorter, at either end.
  std::array<std::string, 2> parts;
};

void extend(std::vector<const Node*>& chain, Catalog& catalog,
            HashMap<std::string, Occurrences>& tallies) {
  if (chain.size() > 1) {
    Occurrences& tally = tallies[Writer(chain).call(0)];
    if (tally.count++ == 0) {
      tally.length = chain.size();
      tally.parts = {Writer(std::span(chain).first(chain.size() - 1)).call(0),
                     Writer(std::span(chain).subspan(1)).call(0)};
    }
  }
  for (const Value* input :
       chain.size() < longest_chain ? chain.back()->inputs : std::vector<Value*>()) {
    if (!input || !input->producer || input->uses.size() != 1 || input->output_count > 0 ||
        input->scope != chain[0]->scope || !can_be_written(*input->producer, catalog))
      continue;
    chain.push_back(input->producer);
    extend(chain, catalog, tallies);
    chain.pop_back();
  }
}

}  // namespace

std::vector<Inspection::Chain> commonest_chains(Catalog& catalog) {
  HashMap<std::string, Occurrences> tallies;
  for_each_node(*catalog.model().graph, [&](const Node& node) {
    std::vector chain{&node};
    if (can_be_written(node, catalog)) extend(chain, catalog, tallies);
  });
  // A chain that only ever occurs inside a longer one is not listed.
  HashSet<std::string> covered;
  for (const auto& [text, tally] : tallies) {
    for (const std::string& part : tally.parts) {
      if (const auto found = tallies.find(part);
          found != tallies.end() && found->second.count == tally.count)
        covered.insert(part);
    }
  }
  std::vector<Inspection::Chain> chains;
  for (const auto& [text, tally] : tallies) {
    if (!covered.contains(text)) chains.push_back({"y = " + text, tally.count});
  }
  std::ranges::sort(chains, {}, [](const auto& chain) {
    return std::pair(-chain.count, std::string_view(chain.match));
  });
  chains.resize(std::min(chains.size(), most_listed_chains));
  return chains;
}

}  // namespace rewrite
