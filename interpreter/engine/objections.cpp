#include "interpreter/engine/objections.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/engine/matcher.h"

namespace rewrite {
namespace {

/// Looking at more would make the rewrites of a much-read value take quadratic time.
constexpr size_t most_checked_readers = 64;

using FormFilter = absl::FunctionRef<bool(const Target::Form&)>;

std::optional<Objection> find_form(Node& node, Catalog& catalog, FormFilter counts) {
  for (const Target* target : catalog.targets()) {
    if (!target->forms) continue;
    for (const Target::Form& form : target->forms()) {
      if (!form.rule->may_start_at(node.op) || !counts(form)) continue;
      std::optional<Objection> found;
      Matcher(catalog).match(*form.rule, node, [&](const Match& match) {
        found = {target, &form, match.message(catalog.model())};
        return true;
      });
      if (!found) continue;
      if (!form.is_only_avoided)
        found->text = fmt::format("the target {} refuses {}", target->name, found->text);
      return found;
    }
  }
  return std::nullopt;
}

/// Whether the form is there already, at a node that goes or above it.
bool is_replaced(const Target::Form& form, const Replacement& replacement, Catalog& catalog) {
  const auto has_it = [&](Node* node) {
    return node && find_form(*node, catalog, [&](const auto& each) { return &each == &form; });
  };
  return std::ranges::any_of(replacement.roots, [&](Node* root) {
    return has_it(root) || std::ranges::any_of(root->inputs, [&](const Value* input) {
             return input && has_it(input->producer);
           });
  });
}

std::optional<Objection> find_in_readers(const Replacement::Swap& swap, Catalog& catalog) {
  for (const Use& use : swap.old->uses | std::views::take(most_checked_readers)) {
    Node& reader = *use.node;
    reader.inputs[use.index] = swap.fresh;
    std::optional<Objection> found =
        find_form(reader, catalog, [](const Target::Form& form) { return form.rule->size > 1; });
    reader.inputs[use.index] = swap.old;
    if (found &&
        !find_form(reader, catalog, [&](const auto& form) { return &form == found->form; }))
      return found;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Objection> find_refusal(Node& node, Catalog& catalog) {
  if (const Target* target = catalog.target_lacking(node.op))
    return Objection{target, nullptr,
                     fmt::format("the target {} lacks {}", target->name, node.op->full_name())};
  for (const Target* target : catalog.targets()) {
    if (std::string why = target->judge ? target->judge(node, catalog) : ""; !why.empty())
      return Objection{target, nullptr, std::move(why)};
  }
  return find_form(node, catalog, [](const Target::Form& form) { return !form.is_only_avoided; });
}

std::optional<Objection> find_objection(Node& node, Catalog& catalog) {
  if (auto refusal = find_refusal(node, catalog)) return refusal;
  return find_form(node, catalog, [](const Target::Form& form) { return form.is_only_avoided; });
}

std::optional<Objection> find_new_objection(const Replacement& replacement, Catalog& catalog) {
  if (replacement.lowers) return std::nullopt;
  for (Node* node : replacement.nodes) {
    auto found = find_objection(*node, catalog);
    if (found && !(found->form && found->form->is_only_avoided &&
                   is_replaced(*found->form, replacement, catalog)))
      return found;
  }
  for (const Replacement::Swap& swap : replacement.swaps) {
    auto found = swap.fresh->producer ? find_in_readers(swap, catalog) : std::nullopt;
    if (found && !is_replaced(*found->form, replacement, catalog)) return found;
  }
  return std::nullopt;
}

bool may_refuse(const Operator* op, const Catalog& catalog) {
  const auto starts_there = [&](const Target::Form& form) {
    return !form.is_only_avoided && form.rule->may_start_at(op);
  };
  return std::ranges::any_of(catalog.targets(), [&](const Target* target) {
    return target->lacks(op) || target->judge ||
           (target->refuses_forms && std::ranges::any_of(target->forms(), starts_there));
  });
}

}  // namespace rewrite
