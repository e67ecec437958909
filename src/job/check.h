#pragma once

#include "src/job/rewriting.h"
#include "src/runtime/feeds.h"

namespace rewrite {

/// The original with its facts, and with the definitions of the declared operators in it.
Model runnable_original(const Task& task);

/// While this lives, a model has the definitions that its file may leave out.
class WithDefinitions {
 public:
  explicit WithDefinitions(Catalog& catalog)
      : model_(catalog.model()), before_(model_.functions, model_.opsets, model_.ir_version) {
    catalog.store_definitions(true);
  }
  ~WithDefinitions() { std::tie(model_.functions, model_.opsets, model_.ir_version) = before_; }
  WithDefinitions(const WithDefinitions&) = delete;
  WithDefinitions& operator=(const WithDefinitions&) = delete;

 private:
  Model& model_;
  std::tuple<std::vector<Function>, Opsets, int64_t> before_;
};

/// The arrays that the options give for the model's inputs. Throws InputError.
std::vector<Sample> given_samples(const Model& model, const Options& options);

/// Runs the original and the rewritten model. Throws Error, with the rewrite that is at fault, if
/// they differ.
void check_result(const Task& task, Rewriting& rewriting, std::vector<Sample> given,
                  Summary& summary);

}  // namespace rewrite
