#pragma once

#include <optional>
#include <vector>

#include "src/lint/search/instance.h"

// The changes to an instance from which variations are made. The result may not be valid.
namespace rewrite {

/// Whether it is a constant list of axes, bounds or sizes, and not data.
bool holds_indices(const Instance::Slot& slot);
/// The sizes of the data, each once.
std::vector<int64_t> sizes_used(const Instance& instance);
/// The shapes that differ from one at this axis: it is added, dropped, resized, moved or merged.
std::vector<Sizes> shapes_near(const Sizes& dims, size_t axis);

/// Gives a slot another shape. A constant repeats its elements to fill it.
void reshape(Instance::Slot& slot, Sizes dims);
/// Replaces one size with another wherever it appears, so that the tensors still fit together.
void resize(Instance& instance, int64_t from, int64_t to, bool in_constants);
void set_attribute(Instance::Step& step, Attribute attribute);

void retype(Instance& instance, ElementType from, ElementType to);
/// Adds an axis in front of every input, or takes the first away.
void change_rank(Instance& instance, std::optional<int64_t> added);
/// Makes an input of a step the Shape of a new graph input, as exporters compute their targets.
void measure(Instance& instance, size_t step, size_t input, Sizes dims);

}  // namespace rewrite
