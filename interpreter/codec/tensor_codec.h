#pragma once

#include <functional>
#include <optional>
#include <string>

#include "interpreter/codec/wire.h"
#include "interpreter/graph/tensor.h"

namespace rewrite {

/// The most bytes that a tensor may declare: 1 TiB.
constexpr int64_t max_tensor_bytes = int64_t{1} << 40;
constexpr size_t max_rank = 1024;

struct ExternalPlace {
  std::string location;
  int64_t offset = 0;
  std::optional<int64_t> length;
};

/// Where tensor data lies that is not in the message as plain bytes.
class TensorSource {
 public:
  virtual ~TensorSource() = default;
  /// Throws InputError, as this default does, if the data is not there.
  virtual Bytes external(const ExternalPlace& place);
  /// Keeps bytes that were unpacked or computed, where they are or elsewhere.
  virtual Bytes hold(Bytes bytes) { return bytes; }
};

/// Decides that a tensor is stored outside the message, and where.
using TensorPlacer = std::function<std::optional<ExternalPlace>(const Tensor&)>;

TensorPtr decode_tensor(const Bytes& message, TensorSource& source);
void encode_tensor(wire::Writer& out, const Tensor& tensor, std::string_view name,
                   const TensorPlacer& place = {});

}  // namespace rewrite
