#pragma once

#include <z3.h>

// Z3 is loaded on first need, so that rewriting a model never pays for it.
namespace rewrite::proof {

/// Throws InputError if Z3 is not installed.
void* z3_symbol(const char* name);

/// That of the `Context` which lives on this thread.
Z3_context z3_context();

}  // namespace rewrite::proof

/// The function of Z3's that has this name behind `Z3_`.
#define Z3_FUNCTION(name)                                                                 \
  ([] {                                                                                   \
    static const auto function =                                                          \
        reinterpret_cast<decltype(&Z3_##name)>(::rewrite::proof::z3_symbol("Z3_" #name)); \
    return function;                                                                      \
  }())

/// Calls it in this thread's context.
#define Z3(name, ...) Z3_FUNCTION(name)(::rewrite::proof::z3_context() __VA_OPT__(, ) __VA_ARGS__)
