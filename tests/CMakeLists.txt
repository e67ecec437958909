find_package(doctest CONFIG REQUIRED)

add_executable(rewrite_tests
  harness.cpp
  cli/cli_test.cpp
  engine/guarantees_test.cpp
  engine/models_test.cpp
  graph/dim_test.cpp
  language/pack_test.cpp
  lint/lint_test.cpp
  model/external_data_test.cpp
  model/faults_test.cpp
  passes/preparation_test.cpp)
target_link_libraries(rewrite_tests PRIVATE rewrite_entry doctest::doctest nlohmann_json::nlohmann_json)
target_include_directories(rewrite_tests SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIR})
target_compile_definitions(rewrite_tests PRIVATE
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS
  REWRITE_SOURCE="${PROJECT_SOURCE_DIR}"
  REWRITE_PROGRAM="$<TARGET_FILE:rewrite>")
# The tests spend their time in the program, so optimising them only slows the build.
target_compile_options(rewrite_tests PRIVATE -O0)
add_dependencies(rewrite_tests rewrite)

foreach(suite cases cli dims external-data faults guarantees lint options packs preparation random-graphs)
  add_test(NAME ${suite} COMMAND rewrite_tests --test-suite=${suite})
  set_tests_properties(${suite} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

add_test(NAME tutorial
  COMMAND bash tests/tutorial_test.sh $<TARGET_FILE:rewrite> docs/tutorial.md
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

add_test(NAME browser COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/report/browser_test.sh $<TARGET_FILE:rewrite>)
set_tests_properties(browser PROPERTIES LABELS unsanitized SKIP_RETURN_CODE 77)

include(embed/test.cmake)
include(fuzz/targets.cmake)
