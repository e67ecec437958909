#pragma once

#include <string>
#include <vector>

#include "interpreter/graph/model.h"
#include "src/runtime/session.h"

namespace rewrite {

/// How to make up inputs for a model.
struct Recipe {
  /// The size of the first symbolic dimension; each further one is `step` larger.
  int64_t size = 2;
  int64_t step = 1;
  /// Only positive floats, and integers of 1, for models that take scales and lengths.
  bool tame = false;
  /// Which axes of one name get sizes that differ.
  enum class Apart : uint8_t {
    none,
    within_an_input,
    between_inputs,
    all,
    /// Sizes of 1, which broadcast: in the first input that has the name, or in the others.
    first_is_one,
    others_are_one
  } apart = Apart::none;
  /// Whether a decoder's mask is as long as its cache and its new tokens together.
  bool with_cache = true;
  /// Sizes that are given, by name.
  std::map<std::string, int64_t> fixed;
};

struct Sample {
  Feed feed;
  /// `batch=2, sequence=3`, or the file that it came from.
  std::string label;
  /// Axes of one name have different sizes in it.
  bool is_apart = false;
};

/// In the order in which to try them: sizes may have to be equal, or large enough for a network's
/// strides.
std::vector<Recipe> first_recipes();

/// Seeded inputs. Throws RuntimeError for a kind of input that cannot be made up.
Sample make_sample(const Model& model, const Recipe& recipe);

/// These files, and the .npz files in these folders, by name. Throws InputError for an empty
/// folder.
std::vector<std::filesystem::path> sample_files(const std::vector<std::filesystem::path>& paths);

/// The arrays of an .npz file that are inputs of the model. Throws InputError unless it has every
/// required one, with its type and shape.
Sample read_sample(const Model& model, const std::filesystem::path& file);

/// Throws InputError for a sample on which no error can be measured: one with a NaN or an infinity
/// that is no mask, or with nothing but zeros.
void require_telling(const Sample& sample);

/// Those of the arrays that the model takes, in its types.
Feed feed_for(const Model& model, const Feed& all);

/// The tensor in another element type. What does not fit an integer type becomes 1.
TensorPtr converted(const TensorPtr& tensor, ElementType type);

/// As `read_sample`, for the bytes of an .npy file under each name.
Sample parse_sample(const Model& model, const std::map<std::string, std::string>& arrays);

}  // namespace rewrite
