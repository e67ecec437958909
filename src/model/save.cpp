#include "src/model/save.h"

#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <csignal>

#include "interpreter/codec/encode.h"
#include "interpreter/codec/fields.h"

namespace rewrite {
namespace {

/// Shape inference cannot read external data, so small tensors stay in the model.
constexpr size_t smallest_external = 1024;
/// Lists of integers stay longer, such as the sizes of a wide Split.
constexpr size_t longest_list = 512 << 10;
constexpr int64_t page = 4096;
/// What Windows needs to map a tensor; worth its padding only for large ones.
constexpr int64_t granule = 64 << 10;

bool belongs_outside(const Tensor& tensor) {
  const size_t size = tensor.data.view.size();
  if (tracks_contents(tensor.type) && tensor.dims.size() <= 1 && size <= longest_list) return false;
  return size >= smallest_external ||
         (size > 0 && !tracks_contents(tensor.type) && tensor.size() > 8 &&
          wire::find_bytes(tensor.source.view, fields::tensor::external_data).data());
}

struct ExternalLayout {
  wire::Writer model;
  std::vector<std::pair<int64_t, Bytes>> tensors;
};

ExternalLayout lay_out(const Model& model, const SaveOptions& options, const Path& data) {
  ExternalLayout layout;
  int64_t end = 0;
  const auto place = [&](const Tensor& tensor) -> std::optional<ExternalPlace> {
    if (!belongs_outside(tensor)) return std::nullopt;
    const int64_t alignment = std::ssize(tensor.data.view) >= 16 * granule ? granule : page;
    const int64_t offset = (end + alignment - 1) / alignment * alignment;
    layout.tensors.emplace_back(offset, tensor.data);
    end = offset + std::ssize(tensor.data.view);
    return ExternalPlace{data.filename().string(), offset};
  };
  layout.model = encode_model(model, {place, options.pack_functions});
  return layout;
}

void write_message(StagedFile& file, const wire::Writer& message) {
  if (message.size() > max_model_bytes)
    throw InputError(file.destination().string() +
                     ": even without its weights the model passes protobuf's limit of 2 GiB");
  for (const Bytes& piece : message.pieces()) file.append(piece);
}

/// Holds back Ctrl-C and the like while names are being changed.
class SignalHold {
 public:
  SignalHold() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  ~SignalHold() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  SignalHold(const SignalHold&) = delete;
  SignalHold& operator=(const SignalHold&) = delete;

 private:
  sigset_t before_{};
};

}  // namespace

void StagedModel::write(const Model& model, const SaveOptions& options) {
  if (!options.external_data) {
    const wire::Writer whole = encode_model(model, {.pack_functions = options.pack_functions});
    if (whole.size() <= max_model_bytes) return write_message(model_, whole);
  }
  const Path& path = model_.destination();
  Path data = path.string() + ".data";
  for (int n = 1; std::ranges::any_of(
           options.spared, [&](const Path& spared) { return is_same_file(spared, data); });
       ++n) {
    data = fmt::format("{}.{}.data", path.string(), n);
  }
  const ExternalLayout layout = lay_out(model, options, data);
  write_message(model_, layout.model);
  if (layout.tensors.empty()) return;
  data_.emplace(data);
  for (const auto& [offset, bytes] : layout.tensors) data_->write_at(offset, bytes);
  if (std::filesystem::exists(path) && std::filesystem::exists(data)) {
    bridge_data_ = unused_sibling(data);
    write_message(bridge_.emplace(path), lay_out(model, options, bridge_data_).model);
  }
}

void StagedModel::commit() {
  const SignalHold hold;
  // Two files cannot be replaced in one step, so a model that needs neither goes in between.
  if (bridge_ && data_) {
    data_->link_as(bridge_data_);
    bridge_->commit();
  }
  if (data_) data_->commit();
  model_.commit();
  if (bridge_) std::filesystem::remove(bridge_data_);
}

}  // namespace rewrite
