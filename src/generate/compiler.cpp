#include "src/generate/compiler.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <vector>

#include "interpreter/graph/error.h"
#include "src/model/process.h"

namespace rewrite {
namespace {

using Words = std::vector<std::string>;

std::string program_from(const char* variable, const char* usual) {
  const char* chosen = std::getenv(variable);
  return chosen ? chosen : usual;
}

Words joined(Words first, const Words& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

/// Returns false if there is no such program.
bool run(const Words& words) {
  const Ending ending = run_program(words);
  if (ending.kind == Ending::Kind::not_found) return false;
  if (!ending.is_success())
    throw InputError(words[0] + " failed; --source writes the sources, to build them another way");
  return true;
}

}  // namespace

bool compile_library(const Path& sources, const Path& library) {
  const std::string cxx = program_from("CXX", "c++");
  const std::string nvcc = program_from("CUDACXX", "nvcc");
  const Path kit = sources / "kernels/kit";
  const Words common{"-std=c++20", "-O3", "-I", sources, "-isystem", sources / "onnxruntime"};
  const auto run_cxx = [&](const Words& words) {
    if (!run(joined({cxx}, words)))
      throw InputError(cxx + ": there is no such compiler; install g++ 11 or newer, or set CXX");
  };
  Words objects;
  const auto object = [&](const std::string& name) {
    return objects.emplace_back(sources / (name + ".o"));
  };
  const auto compile = [&](const std::string& name, const std::string& to, const char* macro) {
    run_cxx(joined(common, {"-fPIC", "-fvisibility=hidden", "-funroll-loops", "-fno-trapping-math",
                            "-fno-math-errno", macro, "-c", kit / (name + ".cpp"), "-o", to}));
  };
  const Words plain{object("plan"), object("cpu_memory"), object("cpu_formula")};
  auto meanwhile = std::async(std::launch::async, [&] {
    for (const Path each : plain) compile(each.stem(), each, "-DNDEBUG");
  });
  const Words architectures{"-gencode=arch=compute_75,code=sm_75",
                            "-gencode=arch=compute_80,code=sm_80",
                            "-gencode=arch=compute_90,code=[sm_90,compute_90]"};
  const bool has_cuda =
      !nvcc.empty() &&
      run(joined(joined({nvcc, "-ccbin", cxx, "--threads=0", "-Xcompiler=-fPIC,-fvisibility=hidden",
                         "-c", kit / "cuda_formulas.cu", "-o", sources / "cuda.o"},
                        common),
                 architectures));
  compile("library", object("library"), has_cuda ? "-DREWRITE_HAS_CUDA" : "-DNDEBUG");
  meanwhile.get();
  // It is loaded into other programs, whose C++ library may be older than the compiler's.
  if (has_cuda) {
    // nvcc knows where its runtime is.
    run(joined({nvcc, "-ccbin", cxx, "-shared", architectures[0],
                "-Xcompiler=-static-libstdc++,-static-libgcc", "-Xlinker=--exclude-libs=ALL", "-o",
                library, sources / "cuda.o"},
               objects));
  } else {
    run_cxx(joined(
        {"-shared", "-static-libstdc++", "-static-libgcc", "-Wl,--exclude-libs=ALL", "-o", library},
        objects));
  }
  return has_cuda;
}

}  // namespace rewrite
