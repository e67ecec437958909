#pragma once

#include "src/job/rewriting.h"
#include "src/runtime/feeds.h"

namespace rewrite {

/// The arrays that the options give for the model's inputs. Throws InputError.
std::vector<Sample> given_samples(const Model& model, const Options& options);

/// Runs the original and the rewritten model. Throws Error, with the rewrite that is at fault, if
/// they differ.
Summary::Check check_result(const Task& task, Rewriting& rewriting, std::vector<Sample> given);

}  // namespace rewrite
