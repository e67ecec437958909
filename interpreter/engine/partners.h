#pragma once

#include <vector>

#include "interpreter/engine/match.h"

namespace rewrite {

/// A node with more inputs than this is wide: work on it must not be repeated for each of them.
constexpr size_t wide_inputs = 32;

enum class Reach : uint8_t {
  /// Of very many readers, only those that were made nearest to the match's root.
  nearest,
  all,
};

/// The nodes beside a match that may be another root of it, oldest first.
std::vector<Node*> find_partners(const Match& match, std::span<const Link> links, Reach reach);

}  // namespace rewrite
