#include <cstdint>
#include <fstream>
#include <iterator>
#include <span>
#include <string>

#include "interpreter/codec/libonnx.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

// Stands in for libFuzzer in ordinary builds, to run a target on the files that are named: whole,
// cut short, and with one byte changed.
int main(int argc, char** argv) {
  for (const char* path : std::span(argv, argc).subspan(1)) {
    std::ifstream file(path, std::ios::binary);
    if (!file) return 1;
    std::string bytes(std::istreambuf_iterator<char>(file), {});
    if (std::string_view(path).ends_with(".onnxtxt")) bytes = rewrite::parse_model_text(bytes, 18);
    const auto run = [&](size_t size) {
      LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(bytes.data()), size);
    };
    run(bytes.size());
    for (size_t at = 0; at < bytes.size(); at += bytes.size() / 16 + 1) {
      run(at);
      bytes[at] ^= 5;
      run(bytes.size());
      bytes[at] ^= 5;
    }
  }
  return argc > 1 ? 0 : 1;
}
