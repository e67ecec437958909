#include "formulas.h"
#include "kernels/kit/cuda_formula.h"
#include "kernels/kit/cuda_formulas.h"

namespace rewrite::kernels {

std::vector<Launcher> cuda_launchers() {
  std::vector<Launcher> launchers;
  for_each_formula([&]<class Op>(Op) { launchers.push_back(launch_formula<Op>); });
  return launchers;
}

}  // namespace rewrite::kernels
