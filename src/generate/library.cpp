#include "src/generate/library.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "interpreter/language/glob.h"
#include "src/api/errors.h"
#include "src/generate/compiler.h"
#include "src/generate/translation.h"
#include "src/model/staged_file.h"

namespace rewrite {
namespace {

namespace fs = std::filesystem;

bool matches(const std::string& glob, const Declaration& declaration) {
  return fits_glob(glob, declaration.schema.op->name);
}

Declarations choose(const RuleSet& rules, const KernelRequest& request) {
  Declarations chosen;
  std::vector<std::string> names;
  for (const auto& each : rules.declarations) {
    const auto declares = [&](const Document& pack) {
      return pack->root().text.file == each->text->file;
    };
    if (!each->stored || !each->text || std::ranges::any_of(rules.sources->libraries, declares))
      continue;
    names.push_back(each->schema.op->name);
    chosen.push_back(each);
  }
  for (const auto* globs : {&request.only, &request.disable}) {
    for (const std::string& glob : *globs) {
      if (std::ranges::none_of(chosen, [&](const auto& each) { return matches(glob, *each); }))
        throw InputError(
            fmt::format("no operator matches \"{}\"{}", glob, suggestion(glob, names)));
    }
  }
  std::erase_if(chosen, [&](const auto& each) {
    const auto selects = [&](const std::string& glob) { return matches(glob, *each); };
    return std::ranges::any_of(request.disable, selects) ||
           (!request.only.empty() && std::ranges::none_of(request.only, selects));
  });
  if (chosen.empty()) throw InputError("the packs have no operator with a definition to build");
  return chosen;
}

/// ONNX's parser keeps no places. A value is first named in the body where it is defined.
size_t place_of(const Refusal& refusal, std::string_view text) {
  if (refusal.op.empty()) return 0;
  const auto is_in_word = [&](size_t at) {
    return at < text.size() && (absl::ascii_isalnum(text[at]) || text[at] == '_');
  };
  size_t at = text.find('{');
  for (const std::string& word : {refusal.output, refusal.op}) {
    while (at != std::string::npos && (at = text.find(word, at + 1)) != std::string::npos &&
           (is_in_word(at - 1) || is_in_word(at + word.size()))) {
    }
  }
  return at == std::string::npos ? 0 : at;
}

Diagnostic explain(const Refusal& refusal, const Declaration& declaration) {
  const Text& text = *declaration.text;
  const size_t at = place_of(refusal, text.value);
  const std::string& name = declaration.schema.op->name;
  Diagnostic diagnostic =
      PackError({&text, at, at}, "no-formula",
                fmt::format("{} cannot become a kernel: {}{}", name,
                            refusal.op.empty() ? "" : "at " + refusal.op + ", ", refusal.what()))
          .diagnostic;
  diagnostic.detail = "  --disable leaves an operator out, so that its definition runs";
  return diagnostic;
}

/// A file that is already right keeps its date, so a build has nothing to do again.
void write_file(const Path& path, const Bytes& bytes) {
  if (fs::is_regular_file(path) && map_file(path).view == bytes.view) return;
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  StagedFile file(path, Durability::none);
  file.append(bytes);
  file.commit();
}

void write_sources(const Path& folder, const Path& kit, const std::string& header) {
  if (fs::exists(folder / "CMakeLists.txt") && !fs::exists(folder / "formulas.h"))
    throw InputError(folder.string() + ": this folder holds another project; name a new one");
  write_file(folder / "formulas.h", Bytes::own(header));
  for (const auto& entry : fs::recursive_directory_iterator(kit)) {
    if (entry.is_regular_file())
      write_file(folder / entry.path().lexically_relative(kit), map_file(entry.path()));
  }
}

}  // namespace

KernelResult generate_kernels(const RuleSet& rules, const KernelRequest& request) {
  KernelResult result;
  std::vector<Program> programs;
  std::vector<Diagnostic> refusals;
  for (const auto& declaration : choose(rules, request)) {
    try {
      programs.push_back(translate(*declaration, rules.declarations));
      result.operators.push_back(declaration->schema.op->full_name());
    } catch (const Refusal& refusal) {
      refusals.push_back(explain(refusal, *declaration));
    }
  }
  if (!refusals.empty()) throw Error(Error::Kind::bad_input, join_diagnostics(refusals));
  const std::string header = formulas_header(programs);
  if (!request.source.empty()) write_sources(request.source, request.kit, header);
  if (request.library.empty()) return result;

  StagedFile library(request.library);
  const Temporary scratch(fs::temp_directory_path());
  write_sources(scratch.path(), request.kit, header);
  const Path built = scratch.path() / "library.so";
  result.has_cuda = compile_library(scratch.path(), built);
  library.append(map_file(built));
  library.commit();
  return result;
}

}  // namespace rewrite
