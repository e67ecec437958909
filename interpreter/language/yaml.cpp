#include "interpreter/language/yaml.h"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <sstream>

namespace rewrite {
namespace {

constexpr size_t max_nesting = 32;
constexpr size_t node_weight = 8;
constexpr size_t max_weight = 2 * max_pack_bytes;

class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(std::shared_ptr<const SourceFile> file, std::deque<YamlNode>& nodes)
      : file_(std::move(file)), nodes_(nodes) {}

  const YamlNode* root = nullptr;

  [[noreturn]] void fail(const YAML::Mark& mark, const std::string& code,
                         const std::string& message) const {
    const Text place{file_, "", std::max(mark.line, 0), std::max(mark.column, 0)};
    throw PackError(Span::of(place), code, message);
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (root) fail(mark, "yaml", "a pack is one YAML document, and a second starts here");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    OnScalar(mark, "?", anchor, "");
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end())
      fail(mark, "yaml", "this alias is inside the value that it names");
    count(mark, found->second->weight);
    attach(*found->second, 0);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    YamlNode& node = add(mark, YamlNode::Kind::scalar);
    node.text.value = value;
    node.text.plain = tag != "!";
    node.weight += value.size();
    count(mark, value.size());
    attach(node, anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, YamlNode::Kind::sequence, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, YamlNode::Kind::map, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  void count(const YAML::Mark& mark, size_t weight) {
    total_ += weight;
    if (total_ > max_weight)
      fail(mark, "limit", "with its aliases written out, this pack passes the limit of 32 MiB");
  }

  YamlNode& add(const YAML::Mark& mark, YamlNode::Kind kind) {
    count(mark, node_weight);
    return nodes_.emplace_back(
        YamlNode{.kind = kind, .text = {file_, "", mark.line, mark.column}, .weight = node_weight});
  }

  void open(const YAML::Mark& mark, YamlNode::Kind kind, YAML::anchor_t anchor) {
    if (open_.size() >= max_nesting)
      fail(mark, "limit", "the YAML is nested deeper than the limit of 32");
    open_.emplace_back(&add(mark, kind), anchor);
  }

  void close() {
    const auto [node, anchor] = open_.back();
    open_.pop_back();
    attach(*node, anchor);
  }

  void attach(const YamlNode& node, YAML::anchor_t anchor) {
    if (anchor != 0) anchored_[anchor] = &node;
    if (open_.empty()) {
      root = &node;
      return;
    }
    open_.back().first->items.push_back(&node);
    open_.back().first->weight += node.weight;
  }

  std::shared_ptr<const SourceFile> file_;
  std::deque<YamlNode>& nodes_;
  std::vector<std::pair<YamlNode*, YAML::anchor_t>> open_;
  std::map<YAML::anchor_t, const YamlNode*> anchored_;
  size_t total_ = 0;
};

}  // namespace

YamlDocument::YamlDocument(SourceFile file) {
  // Dropped here so that lines and columns are those of the clean file.
  if (file.text.starts_with("\xef\xbb\xbf")) file.text.erase(0, 3);
  std::erase(file.text, '\r');
  const auto source = std::make_shared<const SourceFile>(std::move(file));
  TreeBuilder builder(source, nodes_);
  if (source->text.size() > max_pack_bytes)
    builder.fail({}, "limit", "this pack is larger than the limit of 16 MiB");
  if (source->text.find('\0') != std::string::npos) {
    throw PackError({Severity::error,
                     "yaml",
                     "this is not UTF-8 text; if it is a pack, save it as UTF-8 and not UTF-16",
                     {source->path, 1, 1}});
  }
  std::istringstream stream(source->text);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    const bool is_trap = error.msg.find("map") != std::string::npos ||
                         error.msg.find("unknown token") != std::string::npos;
    builder.fail(error.mark, "yaml",
                 "broken YAML: " + error.msg +
                     (is_trap ? "; check the indentation, and put text that holds \": \" or starts "
                                "with \"@\" in a | block"
                              : ""));
  }
  if (!builder.root)
    builder.fail({}, "yaml", "the file is empty; a pack starts with \"version: 1\"");
  root_ = builder.root;
}

}  // namespace rewrite
