find_package(doctest CONFIG REQUIRED)

add_executable(rewrite_tests
  harness.cpp
  cli/cli_test.cpp
  cli/reduce_test.cpp
  engine/guarantees_test.cpp
  engine/language_test.cpp
  engine/models_test.cpp
  engine/readable_test.cpp
  engine/real_files_test.cpp
  graph/dim_test.cpp
  pipeline/check_test.cpp
  pipeline/interface_test.cpp
  pipeline/precision_test.cpp
  pipeline/tuning_test.cpp
  proof/meanings_test.cpp
  proof/proof_test.cpp
  proof/translation_test.cpp
  language/pack_test.cpp
  lint/execution_test.cpp
  lint/lint_test.cpp
  model/external_data_test.cpp
  model/faults_test.cpp
  passes/control_flow_test.cpp
  passes/preparation_test.cpp)
target_link_libraries(rewrite_tests PRIVATE rewrite_entry doctest::doctest nlohmann_json::nlohmann_json)
target_include_directories(rewrite_tests SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIR} ${Z3_INCLUDE_DIR})
target_compile_definitions(rewrite_tests PRIVATE
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS
  OPERATOR_TESTS="${CMAKE_CURRENT_BINARY_DIR}/operator-tests"
  REWRITE_SOURCE="${PROJECT_SOURCE_DIR}"
  REWRITE_PROGRAM="$<TARGET_FILE:rewrite>")
# The tests spend their time in the program, so optimising them only slows the build.
target_compile_options(rewrite_tests PRIVATE -O0)
target_precompile_headers(rewrite_tests PRIVATE
  <filesystem> <functional> <map> <ranges> <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp>)
add_dependencies(rewrite_tests rewrite)

add_library(faulty_disk MODULE model/faulty_disk.cpp)
target_compile_options(faulty_disk PRIVATE -fno-sanitize=all)
target_link_libraries(faulty_disk PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(rewrite_tests PRIVATE FAULTY_DISK="$<TARGET_FILE:faulty_disk>")
add_dependencies(rewrite_tests faulty_disk)

# `runtime` ones run again on the oldest ONNX Runtime, and `quick` ones are a short run under the sanitizers.
function(add_suites labels)
  foreach(suite IN LISTS ARGN)
    add_test(NAME ${suite} COMMAND rewrite_tests --test-suite=${suite})
    set_tests_properties(${suite} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 " LABELS "${labels}")
  endforeach()
endfunction()
add_suites("runtime;quick" cases check control-flow external-data guarantees interface language options
           precision preparation readable real-files reduce threads tuning)
add_suites("quick" dims faults packs)
add_suites("runtime" cli lint random-graphs)
add_suites("" meanings proofs translation)

add_test(NAME operator-tests
         COMMAND python ${CMAKE_CURRENT_LIST_DIR}/proof/operator_tests.py ${CMAKE_CURRENT_BINARY_DIR}/operator-tests)
set_tests_properties(operator-tests PROPERTIES FIXTURES_SETUP operator-tests)
set_tests_properties(meanings PROPERTIES FIXTURES_REQUIRED operator-tests)

add_test(NAME built-in-rules COMMAND rewrite lint --strict --tests-only ${PROJECT_SOURCE_DIR}/rules ${PROJECT_SOURCE_DIR}/rules/examples)
# Not on the oldest ONNX Runtime, which crashes on some of these graphs as they are given.
set_tests_properties(built-in-rules PROPERTIES LABELS unsanitized)

if(REWRITE_PYTHON)
  add_test(NAME python COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}
           # The system's C++ library may be too old for this compiler, unlike for the wheel's.
           LD_LIBRARY_PATH=${CMAKE_PREFIX_PATH}/lib
           python -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_LIST_DIR}/python)
  add_test(NAME kernels_library COMMAND python ${PROJECT_SOURCE_DIR}/kernels/tests/library_test.py ${PROJECT_BINARY_DIR})
endif()

add_test(NAME tutorial
  COMMAND bash tests/tutorial_test.sh $<TARGET_FILE:rewrite> docs/tutorial.md
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

add_test(NAME browser COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/report/browser_test.sh $<TARGET_FILE:rewrite>)
set_tests_properties(browser PROPERTIES LABELS unsanitized SKIP_RETURN_CODE 77)

include(embed/test.cmake)
include(fuzz/targets.cmake)
