#include "src/model/save.h"

#include <fmt/format.h>

#include <algorithm>

#include "interpreter/codec/encode.h"
#include "interpreter/codec/fields.h"

namespace rewrite {
namespace {

/// Shape inference cannot read external data, so small tensors stay in the model.
constexpr size_t smallest_external = 1024;
/// Lists of integers stay longer, such as the sizes of a wide Split.
constexpr size_t longest_list = 512 << 10;
constexpr int64_t data_page = 4096;
/// What Windows needs to map a tensor; worth its padding only for large ones.
constexpr int64_t granule = 64 << 10;

bool belongs_outside(const Tensor& tensor) {
  const size_t size = tensor.data.view.size();
  if (tracks_contents(tensor.type) && tensor.dims.size() <= 1 && size <= longest_list) return false;
  return size >= smallest_external ||
         (size > 0 && !tracks_contents(tensor.type) && tensor.size() > 8 &&
          wire::find_bytes(tensor.source.view, fields::tensor::external_data).data());
}

/// A page, so that it can be mapped, unless small tensors have already made the file grow too much.
int64_t alignment_of(int64_t size, int64_t end, int64_t padding) {
  if (size >= 256 * granule) return granule;
  return padding + data_page <= (256 << 10) + (end + size) / 256 ? data_page : 16;
}

struct ExternalLayout {
  wire::Writer model;
  std::vector<std::pair<int64_t, Bytes>> tensors;
};

ExternalLayout lay_out(const Model& model, const SaveOptions& options, const Path& data) {
  ExternalLayout layout;
  int64_t end = 0;
  int64_t padding = 0;
  const auto place = [&](const Tensor& tensor) -> std::optional<ExternalPlace> {
    if (!belongs_outside(tensor)) return std::nullopt;
    const int64_t alignment = alignment_of(std::ssize(tensor.data.view), end, padding);
    const int64_t offset = (end + alignment - 1) / alignment * alignment;
    padding += offset - end;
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
  data_.emplace(data, durability_);
  for (const auto& [offset, bytes] : layout.tensors) data_->write_at(offset, bytes);
  if (std::filesystem::exists(path) && std::filesystem::exists(data)) {
    const Path& name = bridge_data_.emplace(data.parent_path()).path();
    write_message(bridge_.emplace(path, durability_), lay_out(model, options, name).model);
  }
}

void StagedModel::commit() {
  std::vector<StagedFile*> files;
  for (std::optional<StagedFile>* file : {&bridge_, &data_}) {
    if (*file) files.push_back(&file->value());
  }
  files.push_back(&model_);
  std::ranges::for_each(files, &StagedFile::sync);
  const SignalHold hold;
  // Two files cannot be replaced in one step, so a model that needs neither goes in between.
  const Path bridge_data = bridge_data_ ? bridge_data_->path() : Path();
  if (bridge_data_ && data_) data_->link_as(bridge_data);
  std::ranges::for_each(files, &StagedFile::close);
  for (StagedFile* file : files) {
    file->commit();
    // Until the last is in place, the model there reads its weights by this name.
    if (bridge_data_) bridge_data_->abandon();
  }
  if (bridge_data_) std::filesystem::remove(bridge_data);
}

}  // namespace rewrite
