#include "interpreter/language/yaml.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <utf8_validity.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>

namespace rewrite {
namespace {

constexpr size_t max_nesting = 32;
constexpr size_t node_weight = 8;
constexpr size_t max_expanded_bytes = 2 * max_pack_bytes;

constexpr std::string_view indentation_hint =
    "check the indentation, which takes no tabs, and put text that holds \": \" or starts with "
    "\"@\" in a | block";
constexpr std::string_view open_hint =
    "close the bracket or quote that opens here, or put the text in a | block";
constexpr std::string_view key_hint = "a key ends with a colon and a space";

/// Editors leave tabs on blank lines and before comments, where YAML takes them for indentation.
void blank_out_idle_tabs(std::string& text) {
  for (size_t line = 0; line < text.size();) {
    const size_t first = std::min(text.find_first_not_of(" \t", line), text.size());
    if (first == text.size() || text[first] == '\n' || text[first] == '#')
      text.replace(line, first - line, first - line, ' ');
    line = std::min(text.find('\n', first), text.size()) + 1;
  }
}

/// Builds the tree from yaml-cpp's events, and refuses what YAML forbids and it lets through.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(std::shared_ptr<const SourceFile> file, std::deque<YamlNode>& nodes)
      : file_(std::move(file)), text_(file_->text), nodes_(nodes) {}

  const YamlNode& build() {
    if (text_.size() > max_pack_bytes)
      fail(0, "limit", "this pack is larger than the limit of 16 MiB");
    require_plain_text();
    std::istringstream stream(file_->text);
    try {
      YAML::Parser parser(stream);
      while (parser.HandleNextDocument(*this)) {
      }
    } catch (const YAML::Exception& error) {
      fail_to_parse(error);
    }
    if (!root_) fail(0, "yaml", "the file is empty; a pack starts with \"version: 1\"");
    return *root_;
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (root_) fail(mark.pos, "yaml", "a pack is one YAML document, and a second starts here");
  }
  void OnDocumentEnd() override {}

  /// Every scalar is text, also `null` and `~`.
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const std::string_view rest = text_.substr(std::min<size_t>(mark.pos, text_.size()));
    const std::string_view word =
        rest.substr(0, std::min<size_t>(rest.substr(0, 5).find_first_of(" \n,]}:"), 5));
    const bool is_written = word == "~" || word == "null" || word == "Null" || word == "NULL";
    if (is_written) return OnScalar(mark, "?", anchor, std::string(word));
    // Its mark is that of whatever comes next, so it takes the place behind its key.
    const bool is_value = !open_.empty() && open_.back().node->kind == YamlNode::Kind::map &&
                          open_.back().node->items.size() % 2 == 1;
    const size_t colon = text_.substr(0, mark.pos).find(':', last_scalar_);
    if (is_value && colon == std::string_view::npos && !open_.back().is_flow &&
        rest.substr(0, 1) != ":")
      broken(last_scalar_, "this line has no key", key_hint);
    attach(add(YamlNode::Kind::scalar,
               is_value && colon != std::string_view::npos ? colon + 1 : mark.pos),
           anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end())
      fail(mark.pos, "yaml", "this alias names no value that ends before it");
    count(found->second->weight, mark.pos);
    attach(*found->second, YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    const char first = text_[mark.pos];
    // Dropping it would turn `!const(x) or ...` into another condition.
    if (first == '!' && !tag.starts_with("tag:"))
      fail(mark.pos, "yaml",
           "YAML reads text that starts with \"!\" as a tag; write \"not\", or quote it");
    if ((first == '"' || first == '\'') && !is_closed(mark.pos))
      broken(mark.pos, "this text has no end", open_hint);
    if (tag == "?") require_no_tab_before(mark.pos);
    YamlNode& node = add(YamlNode::Kind::scalar, last_scalar_ = mark.pos);
    node.text.value = value;
    node.text.plain = tag != "!";
    node.weight += value.size();
    count(value.size(), mark.pos);
    attach(node, anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open(YamlNode::Kind::sequence, mark.pos, anchor, style);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open(YamlNode::Kind::map, mark.pos, anchor, style);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    YamlNode* node;
    YAML::anchor_t anchor;
    size_t offset;
    bool is_flow;
  };

  [[noreturn]] void fail(size_t offset, const std::string& code, const std::string& message) const {
    throw PackError({Severity::error, code, message, locate(*file_, offset)});
  }

  [[noreturn]] void broken(size_t offset, std::string_view cause, std::string_view hint) const {
    fail(offset, "yaml", fmt::format("broken YAML: {}; {}", cause, hint));
  }

  void require_plain_text() const {
    const size_t valid = utf8_range::SpanStructurallyValid(text_);
    if (valid < text_.size())
      fail(valid, "yaml", "this is not plain UTF-8 text: this byte is part of no character");
    int brackets = 0;
    for (size_t at = 0; at < text_.size(); ++at) {
      const auto c = static_cast<unsigned char>(text_[at]);
      if ((c < ' ' && c != '\n' && c != '\t') || c == 0x7f)
        fail(at, "yaml", "this is not plain UTF-8 text: control characters are not allowed");
      // yaml-cpp reads all that an open bracket holds before its first event, at a great cost.
      brackets = std::max(0, brackets + (c == '[' || c == '{') - (c == ']' || c == '}'));
      if (brackets > 10'000) fail(at, "limit", "the YAML is nested deeper than the limit of 32");
    }
  }

  bool is_closed(size_t quote) const {
    for (size_t at = quote + 1; at < text_.size(); ++at) {
      if (text_[at] == text_[quote]) return true;
      at += text_[at] == '\\' && text_[quote] == '"';
    }
    return false;
  }

  void require_no_tab_before(size_t offset) const {
    const size_t last = offset == 0 ? 0 : text_.find_last_not_of(" \t", offset - 1) + 1;
    const size_t tab = text_.substr(0, offset).find('\t', last);
    const bool starts_line = last == 0 || text_[last - 1] == '\n';
    if (starts_line && tab != std::string_view::npos && (open_.empty() || !open_.back().is_flow))
      broken(tab, "this is a tab", indentation_hint);
  }

  /// An open bracket or quote, and a key without its colon, are noticed only further on.
  [[noreturn]] void fail_to_parse(const YAML::Exception& error) const {
    const size_t at = std::min<size_t>(std::max(error.mark.pos, 0), text_.size());
    const size_t line = text_.substr(0, at).rfind('\n') + 1;
    const size_t indent = std::min(text_.find_first_not_of(' ', line), text_.size());
    if (text_.substr(indent, 1) == "\t") broken(indent, "this is a tab", indentation_hint);
    if (error.msg == YAML::ErrorMsg::UNKNOWN_ANCHOR)
      fail(at, "yaml", "this alias names no value that ends before it");
    if (error.msg.find("flow") != std::string::npos || error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
      const size_t opening = text_.find_first_of("[{\"'", last_scalar_);
      const bool is_inside =
          !open_.empty() && open_.back().is_flow && error.msg != YAML::ErrorMsg::EOF_IN_SCALAR;
      broken(is_inside ? open_.back().offset : std::min(opening, at), error.msg, open_hint);
    }
    broken(at, error.msg, indentation_hint);
  }

  void count(size_t weight, size_t offset) {
    total_ += weight;
    if (total_ > max_expanded_bytes)
      fail(offset, "limit", "with its aliases written out, this pack passes the limit of 32 MiB");
  }

  /// Nodes come nearly in order, so the place is counted on from the last one.
  YamlNode& add(YamlNode::Kind kind, size_t offset) {
    count(node_weight, offset);
    for (; counted_ < std::min(offset, text_.size()); ++counted_) {
      column_ = text_[counted_] == '\n' ? 0 : column_ + ((text_[counted_] & 0xc0) != 0x80);
      line_ += text_[counted_] == '\n';
    }
    return nodes_.emplace_back(
        YamlNode{.kind = kind, .text = {file_, "", line_, column_}, .weight = node_weight});
  }

  void open(YamlNode::Kind kind, size_t offset, YAML::anchor_t anchor,
            YAML::EmitterStyle::value style) {
    if (open_.size() >= max_nesting)
      fail(offset, "limit", "the YAML is nested deeper than the limit of 32");
    require_no_tab_before(offset);
    open_.push_back({&add(kind, offset), anchor, offset, style == YAML::EmitterStyle::Flow});
  }

  void close() {
    const Collection closed = open_.back();
    open_.pop_back();
    attach(*closed.node, closed.anchor);
  }

  void attach(const YamlNode& node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchored_[anchor] = &node;
    if (open_.empty()) {
      root_ = &node;
      return;
    }
    open_.back().node->items.push_back(&node);
    open_.back().node->weight += node.weight;
  }

  std::shared_ptr<const SourceFile> file_;
  std::string_view text_;
  std::deque<YamlNode>& nodes_;
  const YamlNode* root_ = nullptr;
  /// The collections around the current place.
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, const YamlNode*> anchored_;
  size_t total_ = 0;
  size_t last_scalar_ = 0;
  size_t counted_ = 0;
  int line_ = 0;
  int column_ = 0;
};

/// Takes one node, with its items, off the front of `parsed`.
const YamlNode& restore(std::span<const ParsedNode>& parsed,
                        const std::shared_ptr<const SourceFile>& file,
                        std::deque<YamlNode>& nodes) {
  const ParsedNode& next = parsed.front();
  parsed = parsed.subspan(1);
  YamlNode& node = nodes.emplace_back(
      YamlNode{next.kind, {file, std::string(next.value), next.line, next.column, next.plain}});
  node.items.reserve(next.item_count);
  while (node.items.size() < next.item_count) node.items.push_back(&restore(parsed, file, nodes));
  return node;
}

}  // namespace

const YamlNode* YamlNode::find(std::string_view key) const {
  for (size_t i = 0; kind == Kind::map && i + 1 < items.size(); i += 2) {
    if (items[i]->text.value == key) return items[i + 1];
  }
  return nullptr;
}

YamlDocument::YamlDocument(SourceFile file) {
  // Text that was copied from a web page has no-break spaces.
  file.text = absl::StrReplaceAll(without_saving_habits(file.text), {{"\xc2\xa0", " "}});
  blank_out_idle_tabs(file.text);
  if (file.text.find('\0') != std::string::npos) {
    throw PackError({Severity::error,
                     "yaml",
                     "this is not UTF-8 text; if it is a pack, save it as UTF-8 and not UTF-16",
                     {file.path, 1, 1}});
  }
  root_ = &TreeBuilder(std::make_shared<const SourceFile>(std::move(file)), nodes_).build();
}

YamlDocument::YamlDocument(SourceFile file, std::span<const ParsedNode> parsed) {
  root_ = &restore(parsed, std::make_shared<const SourceFile>(std::move(file)), nodes_);
  is_prebuilt_ = true;
}

}  // namespace rewrite
