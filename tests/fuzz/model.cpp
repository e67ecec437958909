#include "interpreter/codec/decode.h"
#include "interpreter/codec/encode.h"
#include "interpreter/facts/inference.h"

// Whatever is accepted as a model must survive inference, and be read back once it is written.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace rewrite;
  std::string written;
  try {
    Model model = decode_model(std::string(reinterpret_cast<const char*>(data), size));
    Catalog catalog(model, {});
    infer_model(catalog);
    written = encode_model(model).flatten();
  } catch (const InputError&) {
    return 0;
  }
  decode_model(written);
  return 0;
}
