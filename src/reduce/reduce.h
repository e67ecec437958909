#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "src/model/files.h"

// `rewrite reduce`: the smallest part of a model on which a command still fails.
namespace rewrite {

struct ReduceRequest {
  Path model;
  Path output;
  /// In its words, `{}` stands for a model and `{inputs}` for an .npz file of its inputs.
  std::vector<std::string> command;
  /// Text that the command must print; or empty.
  std::string match;
  /// In seconds. A run that takes longer is ended, which is a way to fail too.
  std::optional<double> timeout;
  Path inputs;
  Path runtime;
  std::function<void(std::string_view)> progress;
};

/// Writes the model and its inputs, and returns what it did, in words. Throws InputError, or Error
/// if the command does not fail.
std::string reduce_model(const ReduceRequest& request);

}  // namespace rewrite
