#pragma once

#include <map>
#include <optional>
#include <vector>

#include "interpreter/codec/tensor_codec.h"
#include "src/model/files.h"

namespace rewrite {

/// Keeps weights on disk: those of a model's external data, and large ones that are computed.
class TensorStore final : public TensorSource {
 public:
  /// Without a folder, external data is an error.
  explicit TensorStore(std::optional<Path> folder = std::nullopt) : folder_(std::move(folder)) {}

  Bytes external(const ExternalPlace& place) override;
  Bytes hold(Bytes bytes) override;

  const std::optional<Path>& folder() const { return folder_; }
  /// The data files that have been read.
  const std::map<Path, Bytes>& files() const { return files_; }

 private:
  std::optional<Path> folder_;
  std::map<Path, Bytes> files_;
  size_t held_in_memory_ = 0;
  Descriptor spill_;
  int64_t spilled_ = 0;
};

}  // namespace rewrite
