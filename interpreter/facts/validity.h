#pragma once

#include "interpreter/facts/schema.h"

namespace rewrite {

/// Throws CannotRun.
void require(bool condition, const char* reason);
bool may_be_equal(const Dim& a, const Dim& b);
/// False only if `part` certainly does not broadcast to `whole` as it is.
bool broadcasts_to(const Shape& part, const Shape& whole);

/// Refuses what ONNX forbids but libonnx lets through, and on which it or a runtime then crashes
/// or reads out of bounds. Throws CannotRun.
void require_valid_operands(const Node& node, const Schema& schema);

/// For `OperatorRecord::check`.
namespace checks {
void attention(const Node& node, const Schema& schema);
void chunk(const Node& node, const Schema& schema);
void convolution(const Node& node, const Schema& schema);
void grams(const Node& node, const Schema& schema);
void gru(const Node& node, const Schema& schema);
void lstm(const Node& node, const Schema& schema);
void one_hot(const Node& node, const Schema& schema);
void per_channel(const Node& node, const Schema& schema);
void rnn(const Node& node, const Schema& schema);
void rotation(const Node& node, const Schema& schema);
void slope(const Node& node, const Schema& schema);
}  // namespace checks

}  // namespace rewrite
