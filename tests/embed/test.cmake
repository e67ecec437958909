if(PROJECT_IS_TOP_LEVEL AND REWRITE_OPS)
  add_test(NAME install COMMAND ${PROJECT_SOURCE_DIR}/tests/install_test.sh tree ${PROJECT_BINARY_DIR})
  set_tests_properties(install PROPERTIES LABELS unsanitized ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
endif()
