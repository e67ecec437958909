#pragma once

#include "src/measure/feeds.h"
#include "src/measure/reference.h"
#include "src/pipeline/rewriting.h"

namespace rewrite {

/// The original with its facts, and with the definitions of the declared operators in it.
Model runnable_original(const Task& task);

/// The arrays that the options give for the model's inputs. Throws InputError.
std::vector<Sample> given_samples(const Model& model, const Options& options);

/// What the original computes, as the models of this task must give it. Throws Error.
Reference make_reference(const Task& task, const Runtime& runtime);

/// Throws Error, with the rewrite that is at fault, if the rewritten model differs.
void check_result(const Task& task, Rewriting& rewriting, const Reference& reference,
                  Summary& summary);

}  // namespace rewrite
