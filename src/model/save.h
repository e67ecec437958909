#pragma once

#include <optional>
#include <vector>

#include "interpreter/graph/model.h"
#include "src/model/staged_file.h"

namespace rewrite {

/// Protobuf reads no larger message.
constexpr uint64_t max_model_bytes = (uint64_t{1} << 31) - 1;

struct SaveOptions {
  /// Put the weights in a data file even if they would fit in the model.
  bool external_data = false;
  bool pack_functions = true;
  /// Files that must not be replaced.
  std::vector<Path> spared;
};

/// A model and its data file, written out but not yet in place. At every moment the path holds
/// either what it held before, with that model's data, or the complete new model.
class StagedModel {
 public:
  /// Fails at once if the path cannot be written. All methods throw InputError.
  explicit StagedModel(const Path& path, Durability durability = Durability::synced)
      : durability_(durability), model_(path, durability) {}

  void write(const Model& model, const SaveOptions& options);
  void commit();
  /// Of both files.
  int64_t size() const { return model_.size() + (data_ ? data_->size() : 0); }
  /// Empty if the weights are in the model.
  Path data_path() const { return data_ ? data_->destination() : Path(); }

 private:
  Durability durability_;
  StagedFile model_;
  std::optional<StagedFile> data_;
  /// Where an old data file is to be replaced: the new model, reading its data by another name.
  std::optional<StagedFile> bridge_;
  std::optional<Temporary> bridge_data_;
};

}  // namespace rewrite
