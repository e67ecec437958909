#pragma once

#include <map>
#include <string>
#include <vector>

#include "interpreter/graph/model.h"

// Changes to the interface. Names are those of the main graph. All of these throw InputError.

namespace rewrite {

struct Cut {
  /// The new inputs and outputs; where one is empty, the old ones stay.
  std::vector<std::string> from;
  std::vector<std::string> to;
  /// Further outputs, as names or globs.
  std::vector<std::string> expose;

  bool is_empty() const { return from.empty() && to.empty() && expose.empty(); }
};

/// Drops what the new outputs do not need. The model needs its facts.
void cut_model(Model& model, const Cut& cut);

/// Makes constants of the initializers that are also inputs.
void freeze_initializers(Model& model);

void drop_unused_inputs(Model& model);

/// Declares inputs with other element types, and casts them to the old ones.
void retype_inputs(Model& model, const std::map<std::string, std::string>& types);

void rename_values(Model& model, const std::map<std::string, std::string>& new_names);

}  // namespace rewrite
