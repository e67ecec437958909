// How lint runs one instance.
#include "src/lint/search/execution.h"

#include "interpreter/codec/decode.h"
#include "interpreter/facts/inference.h"
#include "tests/harness.h"

namespace rewrite::testing {
namespace {

TEST_SUITE_BEGIN("lint");

TensorPtr zeros(int64_t length) {
  return make_tensor(ElementType::float32, {1, 1, length},
                     Bytes::own(std::string(length * sizeof(float), '\0')));
}

TEST_CASE("a long kernel over a long input is not run, whether or not the length is declared") {
  for (const char* length : {"20000", "n"}) {
    Model model = decode_model(model_of(fmt::format(
        "g (float[1,1,{}] x, float[1,1,k] w) => (float[1,1,?] y) {{ y = Conv(x, w) }}", length)));
    Catalog catalog(model, {});
    infer_model(catalog);
    TensorSource memory;
    NodeRunner runner(memory);
    const auto run = [&](int64_t kernel) {
      return Execution(catalog, {{"x", zeros(20000)}, {"w", zeros(kernel)}}, runner).outputs.at(0);
    };
    CHECK(run(3)->size() == 19998);
    CHECK_THROWS_AS(run(10000), TooLarge);
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace rewrite::testing
