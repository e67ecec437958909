#pragma once

#include <absl/cleanup/cleanup.h>

#include "interpreter/engine/editor.h"
#include "interpreter/engine/pass.h"

namespace rewrite {

/// A quantising rule, which does nothing until its turn has come.
class QuantizingPass final : public Pass {
 public:
  QuantizingPass(Pass& pass, const bool& has_turn) : pass_(pass), has_turn_(has_turn) {}

  const Description& description() const override { return pass_.description(); }
  int size() const override { return pass_.size(); }
  std::vector<Signature> requirements(const Operator* op) const override {
    return pass_.requirements(op);
  }
  bool wants(Node& node) override { return has_turn_ && pass_.wants(node); }
  bool run(Node& node, Editor& editor) override {
    // A shared weight goes only with its last reader, so the first ones make the file grow.
    editor.allow_overdraft(true);
    const absl::Cleanup restore = [&] { editor.allow_overdraft(false); };
    return has_turn_ && pass_.run(node, editor);
  }

 private:
  Pass& pass_;
  const bool& has_turn_;
};

}  // namespace rewrite
