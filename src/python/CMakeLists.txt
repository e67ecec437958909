find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir COMMAND_ERROR_IS_FATAL ANY
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# With nanobind's own part in a package of its own, one module serves every Python from 3.10 on.
nanobind_add_module(_native BACKEND_MODULE nanobind_backend NB_SUPPRESS_WARNINGS module.cpp)
target_link_libraries(_native PRIVATE rewrite_entry)
target_link_options(_native PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL)

if(NOT SKBUILD)
  # The build folder can then go on PYTHONPATH.
  set(package ${PROJECT_BINARY_DIR}/onnx_rewrite)
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package})
  file(GLOB files CONFIGURE_DEPENDS onnx_rewrite/*.py*)
  foreach(file IN LISTS files ITEMS ../rewrite ../librewrite_ops.so)
    get_filename_component(name ${file} NAME)
    file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
  endforeach()
  return()
endif()

add_executable(rewrite_launcher launcher.cpp)
set_target_properties(rewrite_launcher PROPERTIES OUTPUT_NAME rewrite SKIP_BUILD_RPATH ON)
target_compile_definitions(rewrite_launcher PRIVATE REWRITE_VERSION="${PROJECT_VERSION}")
target_link_options(rewrite_launcher PRIVATE LINKER:--as-needed)

install(TARGETS _native rewrite rewrite_ops DESTINATION onnx_rewrite COMPONENT wheel)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/rules ${kit} DESTINATION onnx_rewrite COMPONENT wheel)
install(TARGETS rewrite_launcher DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
