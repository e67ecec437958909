#pragma once

#include "src/job/rewriting.h"
#include "src/runtime/feeds.h"
#include "src/runtime/reference.h"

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

/// What the original computes, as the models of this task must give it. Throws Error.
Reference make_reference(const Task& task, const Runtime& runtime);

/// Throws Error, with the rewrite that is at fault, if the rewritten model differs.
void check_result(const Task& task, Rewriting& rewriting, const Reference& reference,
                  Summary& summary);

}  // namespace rewrite
