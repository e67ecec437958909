#pragma once

#include "interpreter/engine/pass.h"

namespace rewrite {

/// A pass that does nothing until its turn has come.
class WaitingPass final : public Pass {
 public:
  WaitingPass(Pass& pass, const bool& has_turn) : pass_(pass), has_turn_(has_turn) {}

  const Description& description() const override { return pass_.description(); }
  int size() const override { return pass_.size(); }
  std::vector<Signature> requirements(const Operator* op) const override {
    return pass_.requirements(op);
  }
  bool wants(Node& node) override { return has_turn_ && pass_.wants(node); }
  bool run(Node& node, Editor& editor) override { return has_turn_ && pass_.run(node, editor); }

 private:
  Pass& pass_;
  const bool& has_turn_;
};

}  // namespace rewrite
