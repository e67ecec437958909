#include "src/model/load.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/codec/decode.h"
#include "interpreter/codec/libonnx.h"
#include "interpreter/language/source.h"

namespace rewrite {
namespace {

constexpr size_t max_text_bytes = 256 << 20;

/// What a file is that people often take for an ONNX model.
const char* mistaken_identity(std::string_view bytes) {
  if (bytes.empty()) return "the file is empty";
  if (bytes.starts_with("version https://git-lfs"))
    return "this is a Git LFS pointer, not the model; fetch it with git lfs pull";
  if (bytes.starts_with("PK\x03\x04"))
    return "not an ONNX model: this is a zip archive, such as a PyTorch checkpoint";
  if (bytes.starts_with("<ir_version") || bytes.starts_with("<\n"))
    return "not a binary ONNX model; ONNX text needs the extension .onnxtxt";
  if (bytes.starts_with("<!") || bytes.starts_with("<html"))
    return "not an ONNX model: this is a web page, as from a failed download";
  return nullptr;
}

Bytes parse_text(const Path& path, std::string_view text) {
  if (text.size() > max_text_bytes)
    throw InputError(path.string() + ": ONNX text is larger than the limit of 256 MiB");
  if (text.find('\0') != std::string_view::npos)
    throw InputError(path.string() + ": this is not UTF-8 text; save ONNX text as UTF-8");
  const SourceFile file{path.string(), without_saving_habits(text)};
  try {
    return Bytes::own(parse_model_text(file.text, default_text_opset));
  } catch (const TextError& error) {
    throw PackError({Severity::error, "", error.what(), locate(file, error.offset)});
  }
}

}  // namespace

ModelSource::ModelSource(std::string name, Bytes bytes, std::optional<Path> folder)
    : name_(std::move(name)), bytes_(std::move(bytes)), store_(std::move(folder)) {}

ModelSource ModelSource::from_file(const Path& path) {
  Bytes bytes = map_file(path);
  if (has_extension(path, ".onnxtxt") && !bytes.view.empty()) bytes = parse_text(path, bytes.view);
  return {path.string(), std::move(bytes), path.parent_path()};
}

ModelSource ModelSource::from_bytes(Bytes bytes) {
  return {"model", std::move(bytes), std::nullopt};
}

Model ModelSource::decode() {
  try {
    if (const char* identity = mistaken_identity(bytes_.view)) throw InputError(identity);
    return decode_model(bytes_, store_);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", name_, error.what()));
  }
}

int64_t ModelSource::size() const {
  int64_t total = std::ssize(bytes_.view);
  for (const auto& entry : store_.files()) total += std::ssize(entry.second.view);
  return total;
}

void ModelSource::require_intact() const {
  rewrite::require_intact(bytes_);
  for (const auto& entry : store_.files()) rewrite::require_intact(entry.second);
}

}  // namespace rewrite
