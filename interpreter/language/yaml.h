#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "interpreter/language/source.h"

namespace rewrite {

constexpr size_t max_pack_bytes = 16 << 20;

struct YamlNode {
  enum class Kind : uint8_t { scalar, sequence, map };
  Kind kind = Kind::scalar;
  /// The scalar; of any other kind only the place.
  Text text;
  /// A map holds keys and values in turn.
  std::vector<const YamlNode*> items;
  /// Its size in bytes and nodes with every alias written out.
  size_t weight = 1;

  Span span() const { return Span::of(text); }
  /// The value of a key, if this is a map and has it.
  const YamlNode* find(std::string_view key) const;
};

/// A node of a document that was parsed at build time. Its items follow it.
struct ParsedNode {
  YamlNode::Kind kind;
  bool plain;
  int line;
  int column;
  size_t item_count;
  std::string_view value;
};

/// One YAML document in which every scalar is text.
class YamlDocument {
 public:
  /// Throws PackError for broken YAML and for input past the limits.
  explicit YamlDocument(SourceFile file);
  YamlDocument(SourceFile file, std::span<const ParsedNode> parsed);
  const YamlNode& root() const { return *root_; }
  /// It was parsed at build time, and is known to be sound.
  bool is_prebuilt() const { return is_prebuilt_; }

 private:
  std::deque<YamlNode> nodes_;
  const YamlNode* root_ = nullptr;
  bool is_prebuilt_ = false;
};

}  // namespace rewrite
