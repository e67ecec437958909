// embed_packs OUTPUT FOLDER PACK...: writes the source of `embedded_packs()`. The YAML is parsed
// here, so that no run has to. A rule's tests are left out of the tree, as only lint reads them.

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>

#include "interpreter/language/yaml.h"

namespace {

using rewrite::YamlNode;

std::string literal(std::string_view text) {
  return fmt::format("{{\"{}\", {}}}", absl::CEscape(text), text.size());
}

void append(const YamlNode& node, std::string& out) {
  std::vector<const YamlNode*> items = node.items;
  for (size_t i = 0; node.find("match") && i < items.size(); i += 2) {
    if (items[i]->text.value == "tests") items.erase(items.begin() + i, items.begin() + i + 2);
  }
  out += fmt::format("{{YamlNode::Kind({}), {}, {}, {}, {}, {}}},\n", static_cast<int>(node.kind),
                     node.text.plain, node.text.line, node.text.column, items.size(),
                     literal(node.text.value));
  for (const YamlNode* item : items) append(*item, out);
}

}  // namespace

int main(int argc, char** argv) try {
  std::string out = "#include \"src/packs/pack_files.h\"\n\nnamespace rewrite {\n";
  std::string entries;
  for (int i = 3; i < argc; ++i) {
    std::ifstream file(argv[i], std::ios::binary);
    const rewrite::YamlDocument pack({argv[i], {std::istreambuf_iterator(file), {}}});
    out += fmt::format("static constexpr ParsedNode pack{}[]{{\n", i);
    append(pack.root(), out);
    out += "};\n";
    entries +=
        fmt::format("{{{}, {}, pack{}}},\n",
                    literal(std::filesystem::path(argv[i]).lexically_relative(argv[2]).string()),
                    literal(pack.root().text.file->text), i);
  }
  out += "static constexpr EmbeddedPack packs[]{\n" + entries +
         "};\nstd::span<const EmbeddedPack> embedded_packs() { return packs; }\n}\n";
  return (std::ofstream(argv[1]) << out).flush() ? 0 : 1;
} catch (const rewrite::PackError& error) {
  std::cerr << error.diagnostic.text() << '\n';
  return 1;
}
