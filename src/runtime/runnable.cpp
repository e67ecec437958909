#include "src/runtime/runnable.h"

#include <map>

#include "interpreter/codec/encode.h"
#include "interpreter/graph/traversal.h"
#include "src/model/save.h"

namespace rewrite {
namespace {

/// From memory the runtime takes three copies of the weights, and from a file one.
constexpr uint64_t largest_in_memory = 256 << 20;
constexpr std::string_view spare_domain = "rewrite.declared";

/// No function can be defined in ONNX's own domain, so while this lives, the operators that packs
/// declare there are in another.
class MovedDeclarations {
 public:
  explicit MovedDeclarations(Model& model) : model_(model) {
    for (const Function& function : model.functions) {
      if (function.from_pack && function.op->domain.empty()) {
        const Operator* moved = Operator::get(function.op->name, spare_domain);
        partners_[function.op] = moved;
        partners_[moved] = function.op;
      }
    }
    exchange(true);
  }
  ~MovedDeclarations() { exchange(false); }
  MovedDeclarations(const MovedDeclarations&) = delete;
  MovedDeclarations& operator=(const MovedDeclarations&) = delete;

 private:
  void exchange(bool imported) {
    if (partners_.empty()) return;
    const auto swap = [&](auto& holder) {
      if (partners_.contains(holder.op)) holder.op = partners_[holder.op];
    };
    const auto import = [&](Opsets& opsets) {
      opsets.erase(std::string(spare_domain));
      if (imported) opsets.emplace(spare_domain, 1);
    };
    for_each_node(*model_.graph, swap);
    import(model_.opsets);
    for (Function& function : model_.functions) {
      swap(function);
      for_each_node(*function.body, swap);
      import(function.opsets);
    }
  }

  Model& model_;
  std::map<const Operator*, const Operator*> partners_;
};

}  // namespace

Runnable::Runnable(Model& model) {
  const MovedDeclarations moved(model);
  if (const wire::Writer encoded = encode_model(model); encoded.size() <= largest_in_memory) {
    bytes_ = encoded.flatten();
    return;
  }
  const Path& folder = folder_.emplace(std::filesystem::temp_directory_path()).path();
  std::filesystem::create_directory(folder);
  StagedModel staged(folder / "model.onnx", Durability::none);
  staged.write(model, {.external_data = true});
  staged.commit();
}

Session Runnable::open(const Runtime& runtime, const Session::Setup& setup) const {
  return folder_ ? Session::from_file(runtime, folder_->path() / "model.onnx", setup)
                 : Session::from_bytes(runtime, bytes_, setup);
}

}  // namespace rewrite
