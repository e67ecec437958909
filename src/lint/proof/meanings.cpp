#include "src/lint/proof/meanings.h"

#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "interpreter/language/yaml.h"

namespace rewrite::proof {
namespace {

constexpr std::string_view meanings_text =
#include "meanings.inc"
    ;

/// The names between two marks.
std::vector<std::string> names_in(std::string_view heading, char open, char close) {
  const size_t begin = heading.find(open);
  if (begin == std::string_view::npos) return {};
  return absl::StrSplit(heading.substr(begin + 1, heading.find(close) - begin - 1),
                        absl::ByAnyChar(", ?"), absl::SkipEmpty());
}

std::string name_in(std::string_view heading) {
  return std::string(heading.substr(0, heading.find_first_of("<(")));
}

Meaning read_meaning(std::string_view heading, const YamlNode& body) {
  Meaning meaning{names_in(heading, '<', '>'), names_in(heading, '(', ')')};
  meaning.is_variadic = !meaning.inputs.empty() && meaning.inputs.back().ends_with("...");
  if (meaning.is_variadic) meaning.inputs.back().resize(meaning.inputs.back().size() - 3);
  if (body.kind == YamlNode::Kind::scalar) meaning.each = parse_definition(body.span());
  if (const YamlNode* where = body.find("where")) meaning.where = parse_statements(where->span());
  for (const auto& [key, field] : {std::pair("each", &Meaning::each),
                                   {"shape", &Meaning::shape},
                                   {"element", &Meaning::element},
                                   {"type", &Meaning::type}}) {
    if (const YamlNode* text = body.find(key)) meaning.*field = parse_definition(text->span());
  }
  return meaning;
}

struct Table {
  YamlDocument document{{"meanings.yaml", std::string(meanings_text)}};
  Functions functions;
  std::map<const Operator*, Meaning> meanings;

  Table() {
    const std::vector<const YamlNode*>& defined = document.root().find("define")->items;
    for (size_t i = 0; i < defined.size(); i += 2) {
      const std::string& heading = defined[i]->text.value;
      functions[name_in(heading)] = {names_in(heading, '(', ')'),
                                     parse_definition(defined[i + 1]->span())};
    }
    const std::vector<const YamlNode*>& listed = document.root().find("operators")->items;
    for (size_t i = 0; i < listed.size(); i += 2) {
      const std::string& heading = listed[i]->text.value;
      meanings[Operator::get(name_in(heading))] = read_meaning(heading, *listed[i + 1]);
    }
  }
};

const Table& table_of_meanings() {
  static const Table table;
  return table;
}

}  // namespace

const Meaning* meaning_of(const Operator* op) {
  const auto found = table_of_meanings().meanings.find(op);
  return found == table_of_meanings().meanings.end() ? nullptr : &found->second;
}

const Functions& meaning_functions() { return table_of_meanings().functions; }

}  // namespace rewrite::proof
