#include "src/weights/rounding.h"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace rewrite {
namespace {

using Matrix = Eigen::MatrixXf;
using Row = Eigen::Map<const Eigen::ArrayXf>;

constexpr int largest_pair = 128;
/// Added to the diagonal as a share of its mean, so that few samples do not mislead.
constexpr float damping = 0.02F;
/// The errors of this many columns go to the rest in one product.
constexpr int64_t batch_of_columns = 64;
constexpr int64_t batch_of_rows = 2048;
constexpr float tiniest_scale = 1e-30F;

/// The scale at which nothing is clipped. On an uneven grid the weight that is furthest from 0 gets
/// the lowest code, whatever its sign.
float full_scale(const Row& part, const Grid& grid) {
  const float high = part.maxCoeff();
  const float low = part.minCoeff();
  if (grid.lowest != -grid.highest)
    return (-low < high ? high : low) / static_cast<float>(grid.lowest);
  float scale = std::max(high, -low) / static_cast<float>(grid.highest);
  const int64_t step = grid.pairs == Grid::Pairs::aligned ? 2 : 1;
  for (int64_t i = 0; grid.pairs != Grid::Pairs::none && i + 1 < part.size(); i += step)
    scale = std::max(scale, std::abs(part[i] + part[i + 1]) / (largest_pair - 1));
  return scale;
}

float best_scale(const Row& part, const Row& importance, const Grid& grid) {
  const float full = full_scale(part, grid);
  if (std::abs(full) < tiniest_scale) return tiniest_scale;
  // With 8 bits, clipping gains next to nothing.
  if (!grid.searches || grid.highest > 31) return full;
  float best = full;
  float least = INFINITY;
  for (int step = -3; step <= 10; ++step) {
    const float scale = full * (1 - 0.025F * static_cast<float>(step));
    const auto codes = (part * (1 / scale)).rint().max(grid.lowest).min(grid.highest);
    const float error = ((part - codes * scale).square() * importance).sum();
    if (error < least) least = error, best = scale;
  }
  return best;
}

class Rounder {
 public:
  Rounder(std::span<const float> weights, int64_t depth, const Grid& grid)
      : weights_(weights),
        depth_(depth),
        block_(grid.block > 0 ? grid.block : depth),
        grid_(grid),
        result_{std::vector<int8_t>(weights.size()), std::vector<float>(weights.size() / block_)} {}

  Rounded run(std::span<const float> given) {
    const int64_t side = std::llround(std::sqrt(given.size()));
    const Eigen::Map<const Matrix> products(given.data(), side, side);
    const bool is_informed = !given.empty() && products.allFinite() && products.trace() > 0;
    Eigen::ArrayXf importance = Eigen::ArrayXf::Ones(depth_);
    if (is_informed) {
      const Eigen::ArrayXf squares = products.diagonal();
      importance = squares.replicate(depth_ / side, 1) / squares.mean() + damping;
    }
    choose_scales(importance);
    if (!is_informed || !round_with_feedback(products)) round_to_nearest();
    return std::move(result_);
  }

 private:
  void choose_scales(const Eigen::ArrayXf& importance) {
    float largest = 0;
    for (int64_t i = 0; i < std::ssize(result_.scales); ++i) {
      result_.scales[i] = best_scale(Row(&weights_[i * block_], block_),
                                     Row(&importance[i * block_ % depth_], block_), grid_);
      largest = std::max(largest, result_.scales[i]);
    }
    for (float& scale : result_.scales) {
      if (scale > 0) scale = std::max(scale, largest * grid_.least_scale);
    }
  }

  /// Stores the code nearest to a number, and gives back what that code stands for. A neighbour
  /// that has no code yet counts as 0.
  float store(int64_t position, float number) {
    const float scale = result_.scales[position / block_];
    const int64_t column = position % depth_;
    int8_t* code = &result_.codes[position];
    int low = grid_.lowest;
    int high = grid_.highest;
    for (const int64_t side : {-1, 1}) {
      const bool is_partner =
          grid_.pairs == Grid::Pairs::any_neighbours ||
          (grid_.pairs == Grid::Pairs::aligned && (column ^ 1) == column + side);
      if (!is_partner || column + side < 0 || column + side >= depth_) continue;
      low = std::max(low, -largest_pair - code[side]);
      high = std::min(high, largest_pair - code[side]);
    }
    const float nearest = std::clamp<float>(Eigen::numext::rint(number / scale), low, high);
    *code = static_cast<int8_t>(nearest);
    return nearest * scale;
  }

  void round_to_nearest() {
    // The scales leave room for every pair, and rounding adds at most 1 to a sum.
    for (int64_t i = 0; i < std::ssize(result_.scales); ++i) {
      Eigen::Map<Eigen::Array<int8_t, Eigen::Dynamic, 1>>(&result_.codes[i * block_], block_) =
          (Row(&weights_[i * block_], block_) / result_.scales[i])
              .rint()
              .max(grid_.lowest)
              .min(grid_.highest)
              .cast<int8_t>();
    }
  }

  /// With products = U * U^T for an upper triangular U, the error of a row is the squared norm of
  /// (weights - rounded) * U. Column by column, each code is chosen to cancel its own term of that.
  bool round_with_feedback(const Eigen::Map<const Matrix>& products) {
    // The inputs that matter most go first, while most entries are still free to make up for them.
    const int64_t side = products.rows();
    std::vector<int> order(side);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int i) { return -products(i, i); });
    Matrix factor = products(order, order).reverse();
    Eigen::ArrayXf diagonal = factor.diagonal();
    std::nth_element(diagonal.begin(), diagonal.begin() + side / 2, diagonal.end());
    // The median, as a few huge inputs would drown the others in their mean.
    const float typical = std::max(diagonal[side / 2], 1e-4F * diagonal.mean());
    factor.diagonal().array() = factor.diagonal().array() * (1 + damping / 4) + damping * typical;
    if (Eigen::LLT<Eigen::Ref<Matrix>>(factor).info() != Eigen::Success) return false;
    factor.reverseInPlace();
    // Each part of a row that the products cover, such as one tap of a filter, is taken as a row.
    const int64_t rows = std::ssize(weights_) / side;
    for (int64_t first = 0; first < rows; first += batch_of_rows)
      round_rows(first, std::min(batch_of_rows, rows - first), order, factor);
    return true;
  }

  void round_rows(int64_t first, int64_t count, const std::vector<int>& order,
                  const Matrix& factor) {
    const int64_t side = factor.rows();
    Matrix errors(count, side);
    for (int64_t begin = 0; begin < side; begin += batch_of_columns) {
      const int64_t width = std::min(batch_of_columns, side - begin);
      Matrix owed = errors.leftCols(begin) * factor.block(0, begin, begin, width);
      for (int64_t j = begin; j < begin + width; ++j) {
        owed.col(j - begin).noalias() +=
            errors.middleCols(begin, j - begin) * factor.col(j).segment(begin, j - begin);
        for (int64_t row = 0; row < count; ++row) {
          const int64_t position = (first + row) * side + order[j];
          const float weight = weights_[position];
          errors(row, j) = weight - store(position, weight + owed(row, j - begin) / factor(j, j));
        }
      }
    }
  }

  std::span<const float> weights_;
  int64_t depth_;
  int64_t block_;
  Grid grid_;
  Rounded result_;
};

}  // namespace

Rounded round_weights(std::span<const float> weights, int64_t depth,
                      std::span<const float> products, const Grid& grid) {
  return Rounder(weights, depth, grid).run(products);
}

}  // namespace rewrite
