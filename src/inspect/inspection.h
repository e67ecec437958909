#pragma once

#include "src/model/load.h"
#include "src/pipeline/summary.h"

namespace rewrite {

/// What `rewrite inspect` tells of a model.
struct Inspection {
  struct Tensor {
    std::string name;
    Facts facts;
    int64_t bytes = 0;
    /// Of an input.
    bool has_initializer = false;
  };
  struct Duplicates {
    std::vector<std::string> names;
    /// Of each.
    int64_t bytes = 0;
    /// Only parts of them were compared.
    bool is_sampled = false;
  };
  struct Work {
    /// In the symbolic sizes.
    std::string formula;
    /// The nodes whose sizes are not known, and stand as `?` in it.
    int64_t unknown_nodes = 0;
  };
  struct Chain {
    std::string match;
    int64_t count = 0;
  };

  std::string model;
  int64_t bytes = 0;
  int64_t ir_version = 0;
  Opsets opsets;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  OperatorCounts operators;
  std::map<std::string, int64_t> bytes_by_type;
  std::vector<Tensor> largest_weights;
  std::vector<Duplicates> duplicates;
  Work multiply_adds;
  std::optional<std::vector<Chain>> chains;
};

Inspection inspect(ModelSource& source, bool with_chains);

// These need the model's facts.
Inspection::Work count_multiply_adds(const Model& model);
Dim count_multiply_adds(const Node& node);
std::vector<Inspection::Chain> commonest_chains(Catalog& catalog);

std::string inspection_text(const Inspection& inspection);
std::string inspection_json(const Inspection& inspection);

}  // namespace rewrite
