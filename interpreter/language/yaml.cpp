#include "interpreter/language/yaml.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <yaml.h>

#include <algorithm>
#include <map>

namespace rewrite {
namespace {

constexpr size_t max_nesting = 32;
constexpr size_t node_weight = 8;
constexpr size_t max_expanded_bytes = 2 * max_pack_bytes;

std::string text_at(const yaml_char_t* text) {
  return text ? reinterpret_cast<const char*>(text) : "";
}

/// Editors leave tabs on blank lines and before comments, where libyaml takes them for indentation.
void blank_out_idle_tabs(std::string& text) {
  for (size_t line = 0; line < text.size();) {
    const size_t first = std::min(text.find_first_not_of(" \t", line), text.size());
    if (first == text.size() || text[first] == '\n' || text[first] == '#')
      text.replace(line, first - line, first - line, ' ');
    line = std::min(text.find('\n', first), text.size()) + 1;
  }
}

class TreeBuilder {
 public:
  TreeBuilder(std::shared_ptr<const SourceFile> file, std::deque<YamlNode>& nodes)
      : file_(std::move(file)), nodes_(nodes) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const yaml_char_t*>(file_->text.data()),
                                 file_->text.size());
  }
  ~TreeBuilder() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }
  TreeBuilder(const TreeBuilder&) = delete;
  TreeBuilder& operator=(const TreeBuilder&) = delete;

  const YamlNode& build() {
    if (file_->text.size() > max_pack_bytes)
      fail("limit", "this pack is larger than the limit of 16 MiB");
    while (event_.type != YAML_STREAM_END_EVENT) {
      yaml_event_delete(&event_);
      if (yaml_parser_parse(&parser_, &event_) == 0) fail_to_parse();
      take_event();
    }
    event_.start_mark = {};
    if (!root_) fail("yaml", "the file is empty; a pack starts with \"version: 1\"");
    return *root_;
  }

 private:
  Text text_here() const {
    return {file_, "", static_cast<int>(event_.start_mark.line),
            static_cast<int>(event_.start_mark.column)};
  }

  [[noreturn]] void fail(const std::string& code, const std::string& message) const {
    const Text place = text_here();
    throw PackError(Span::of(place), code, message);
  }

  [[noreturn]] void fail_to_parse() {
    if (parser_.error == YAML_MEMORY_ERROR) throw std::bad_alloc();
    if (parser_.error == YAML_READER_ERROR) {
      throw PackError({Severity::error, "yaml",
                       fmt::format("this is not plain UTF-8 text: {}", parser_.problem),
                       locate(*file_, parser_.problem_offset)});
    }
    // An open bracket or quote, and a key without its colon, are noticed only further on.
    const std::string_view context = parser_.context ? parser_.context : "";
    const bool is_open = context.find("flow") != std::string_view::npos ||
                         context.find("quoted") != std::string_view::npos;
    const bool is_key = context.ends_with("simple key");
    event_.start_mark = is_open || is_key ? parser_.context_mark : parser_.problem_mark;
    const char* hint =
        "check the indentation, which takes no tabs, and put text that holds \": \" or starts with "
        "\"@\" in a | block";
    if (is_open) hint = "close the bracket or quote that opens here, or put the text in a | block";
    if (is_key) hint = "a key ends with a colon and a space";
    fail("yaml", fmt::format("broken YAML: {}{}{}; {}", parser_.problem, context.empty() ? "" : " ",
                             context, hint));
  }

  void take_event() {
    switch (event_.type) {
      case YAML_DOCUMENT_START_EVENT:
        if (root_) fail("yaml", "a pack is one YAML document, and a second starts here");
        return;
      case YAML_ALIAS_EVENT: return add_alias();
      case YAML_SCALAR_EVENT: return add_scalar();
      case YAML_SEQUENCE_START_EVENT:
        return open(YamlNode::Kind::sequence, text_at(event_.data.sequence_start.anchor));
      case YAML_MAPPING_START_EVENT:
        return open(YamlNode::Kind::map, text_at(event_.data.mapping_start.anchor));
      case YAML_SEQUENCE_END_EVENT:
      case YAML_MAPPING_END_EVENT: return close();
      default: return;
    }
  }

  void add_alias() {
    const auto found = anchored_.find(text_at(event_.data.alias.anchor));
    if (found == anchored_.end()) fail("yaml", "this alias names no value that ends before it");
    count(found->second->weight);
    attach(*found->second, "");
  }

  void add_scalar() {
    const auto& scalar = event_.data.scalar;
    // Dropping it would turn `!const(x) or ...` into another condition.
    if (scalar.tag && scalar.tag[0] == '!')
      fail("yaml", "YAML reads text that starts with \"!\" as a tag; write \"not\", or quote it");
    YamlNode& node = add(YamlNode::Kind::scalar);
    node.text.value.assign(reinterpret_cast<const char*>(scalar.value), scalar.length);
    node.text.plain = scalar.style == YAML_PLAIN_SCALAR_STYLE;
    node.weight += scalar.length;
    count(scalar.length);
    attach(node, text_at(scalar.anchor));
  }

  void count(size_t weight) {
    total_ += weight;
    if (total_ > max_expanded_bytes)
      fail("limit", "with its aliases written out, this pack passes the limit of 32 MiB");
  }

  YamlNode& add(YamlNode::Kind kind) {
    count(node_weight);
    return nodes_.emplace_back(YamlNode{.kind = kind, .text = text_here(), .weight = node_weight});
  }

  void open(YamlNode::Kind kind, std::string anchor) {
    if (open_.size() >= max_nesting)
      fail("limit", "the YAML is nested deeper than the limit of 32");
    open_.emplace_back(&add(kind), std::move(anchor));
  }

  void close() {
    const auto [node, anchor] = std::move(open_.back());
    open_.pop_back();
    attach(*node, anchor);
  }

  void attach(const YamlNode& node, const std::string& anchor) {
    if (!anchor.empty()) anchored_[anchor] = &node;
    if (open_.empty()) {
      root_ = &node;
      return;
    }
    open_.back().first->items.push_back(&node);
    open_.back().first->weight += node.weight;
  }

  std::shared_ptr<const SourceFile> file_;
  std::deque<YamlNode>& nodes_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  const YamlNode* root_ = nullptr;
  /// The collections around the current place, with their anchors.
  std::vector<std::pair<YamlNode*, std::string>> open_;
  std::map<std::string, const YamlNode*> anchored_;
  size_t total_ = 0;
};

}  // namespace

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

}  // namespace rewrite
