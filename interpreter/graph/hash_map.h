#pragma once

// Abseil's tables, for those that have an entry for each node. Its prebuilt library does not work
// with instrumented callers, so sanitized builds use the standard ones.
#ifdef __SANITIZE_ADDRESS__
#include <absl/hash/hash.h>

#include <unordered_map>
#include <unordered_set>
#else
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#endif

namespace rewrite {

#ifdef __SANITIZE_ADDRESS__
template <class Key, class Mapped>
using HashMap = std::unordered_map<Key, Mapped, absl::Hash<Key>>;
template <class Key, class Hash = absl::Hash<Key>, class Equal = std::equal_to<Key>>
using HashSet = std::unordered_set<Key, Hash, Equal>;
#else
template <class Key, class Mapped>
using HashMap = absl::flat_hash_map<Key, Mapped>;
template <class Key, class Hash = absl::Hash<Key>, class Equal = std::equal_to<Key>>
using HashSet = absl::flat_hash_set<Key, Hash, Equal>;
#endif

}  // namespace rewrite
