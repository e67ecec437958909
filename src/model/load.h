#pragma once

#include <memory>
#include <optional>
#include <string>

#include "interpreter/graph/model.h"
#include "src/model/tensor_store.h"

namespace rewrite {

/// The opset of ONNX text that has no model header.
constexpr int64_t default_text_opset = 18;

/// A model file, or bytes, from which the graph can be read any number of times.
class ModelSource {
 public:
  /// Reads `.onnxtxt` as ONNX text. Throws InputError, or PackError with a place in the text.
  static ModelSource from_file(const Path& path);
  static ModelSource from_bytes(Bytes bytes);

  /// Throws InputError.
  Model decode();

  /// The same model, with a store of its own for what is computed.
  ModelSource fresh_copy() const { return {name_, bytes_, store_.folder()}; }

  /// With the data files, once the model has been decoded.
  int64_t size() const;
  /// Throws InputError if one of its files has shrunk.
  void require_intact() const;

  const std::string& name() const { return name_; }
  TensorStore& store() { return store_; }

 private:
  ModelSource(std::string name, Bytes bytes, std::optional<Path> folder);

  std::string name_;
  Bytes bytes_;
  TensorStore store_;
};

}  // namespace rewrite
