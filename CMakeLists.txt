cmake_minimum_required(VERSION 3.25)
project(rewrite VERSION 1.2.0 LANGUAGES CXX)

option(REWRITE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(REWRITE_OPS "Build librewrite_ops.so, the fused operators" ${PROJECT_IS_TOP_LEVEL})
option(REWRITE_WERROR "Treat compiler warnings as errors" OFF)
option(REWRITE_PYTHON "Build the Python module" OFF)
set(REWRITE_DEFAULT_RUNTIME "" CACHE PATH "The folder with the ONNX Runtime to load unless told otherwise")

set(REWRITE_DEFAULT_Z3 "libz3.so" CACHE STRING "The Z3 that lint loads, unless one is installed beside the program")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
include(GNUInstallDirs)

# Designated initialisers leave fields out on purpose, and a folder's sources are included in one file.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-Wno-subobject-linkage>")
if(REWRITE_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Werror>)
endif()

find_package(Protobuf CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h REQUIRED
          PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_path(Z3_INCLUDE_DIR z3.h REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)

# Most of the time to compile a small file goes to its headers, so a folder is compiled as one.
function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <deque> <filesystem> <functional> <map> <memory> <mutex> <ranges> <set> <span>
    <unordered_map> <variant> <fmt/format.h> <fmt/ranges.h> <absl/container/flat_hash_map.h>
    <absl/container/flat_hash_set.h> <absl/functional/function_ref.h>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endfunction()


file(GLOB_RECURSE interpreter_sources CONFIGURE_DEPENDS interpreter/*.cpp)
add_library(rewrite_interpreter STATIC ${interpreter_sources})
target_include_directories(rewrite_interpreter PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(rewrite_interpreter
  PUBLIC fmt::fmt absl::flat_hash_map absl::flat_hash_set absl::inlined_vector absl::strings
  PRIVATE ONNX::onnx protobuf::libprotobuf utf8_range::utf8_validity yaml-cpp::yaml-cpp)
compile_by_folder(rewrite_interpreter)

add_executable(embed_packs src/cmake/embed_packs.cpp)
target_link_libraries(embed_packs PRIVATE rewrite_interpreter)
file(GLOB_RECURSE packs CONFIGURE_DEPENDS rules/*.yaml)
list(FILTER packs EXCLUDE REGEX /rules/examples/)
add_custom_command(OUTPUT embedded_packs.cpp
                   COMMAND embed_packs embedded_packs.cpp ${PROJECT_SOURCE_DIR}/rules ${packs}
                   DEPENDS embed_packs ${packs} VERBATIM)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS
     src/model/*.cpp src/runtime/*.cpp src/passes/*.cpp src/packs/*.cpp src/measure/*.cpp
     src/weights/*.cpp src/search/*.cpp src/pipeline/*.cpp src/inspect/*.cpp src/generate/*.cpp
     src/reduce/*.cpp src/report/*.cpp src/lint/*.cpp)
add_library(rewrite_core STATIC ${core_sources} src/api/errors.cpp embedded_packs.cpp)
target_include_directories(rewrite_core PUBLIC src/api)
target_include_directories(rewrite_core SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR} ${LIBZIP_INCLUDE_DIR} ${Z3_INCLUDE_DIR})
target_link_libraries(rewrite_core
  PUBLIC rewrite_interpreter Threads::Threads
  PRIVATE ${CMAKE_DL_LIBS} ${LIBZIP_LIBRARY} Eigen3::Eigen nlohmann_json::nlohmann_json)
target_compile_definitions(rewrite_core PRIVATE REWRITE_DEFAULT_RUNTIME="${REWRITE_DEFAULT_RUNTIME}"
                                                REWRITE_DEFAULT_Z3="${REWRITE_DEFAULT_Z3}")
compile_by_folder(rewrite_core)

# Files that the program carries as text, each as a string literal.
function(embed_text file name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
endfunction()
embed_text(src/python/onnx_rewrite/_runtimes.py runtimes_script)
embed_text(src/lint/proof/meanings.yaml meanings)
target_include_directories(rewrite_core PRIVATE ${PROJECT_BINARY_DIR}/embedded)

# The public entry, compiled once for both the library and the command line.
add_library(rewrite_entry OBJECT src/api/rewrite.cpp)
target_link_libraries(rewrite_entry PUBLIC rewrite_core)
target_compile_definitions(rewrite_entry PRIVATE REWRITE_VERSION="${PROJECT_VERSION}")

add_library(rewrite_library SHARED)
add_library(rewrite::rewrite ALIAS rewrite_library)
target_link_libraries(rewrite_library PRIVATE rewrite_entry)
# It brings its own C++ library, which may be newer than that of the compiler which links to it.
target_link_options(rewrite_library INTERFACE $<INSTALL_INTERFACE:LINKER:--allow-shlib-undefined>)
target_compile_features(rewrite_library INTERFACE cxx_std_17)
target_include_directories(rewrite_library INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src/api> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Options may gain fields in a minor version, which changes the binary interface.
set_target_properties(rewrite_library PROPERTIES
  OUTPUT_NAME rewrite EXPORT_NAME rewrite VERSION ${PROJECT_VERSION} 
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(data_dir ${CMAKE_INSTALL_DATADIR}/rewrite)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH bin_to_data ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/rewrite)
file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(rewrite ${cli_sources})
target_link_libraries(rewrite PRIVATE rewrite_entry CLI11::CLI11)
set_target_properties(rewrite PROPERTIES UNITY_BUILD ON)
# Each symbol is looked for in every library ahead of its own, and protobuf brings eighty along.
target_link_options(rewrite PRIVATE LINKER:--as-needed)
target_compile_definitions(rewrite PRIVATE REWRITE_BIN_TO_LIB="${bin_to_lib}" REWRITE_BIN_TO_DATA="${bin_to_data}")
# So that `rewrite path rules` answers in a build tree too.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/rules ${PROJECT_BINARY_DIR}/rules SYMBOLIC)

include(src/cmake/kit.cmake)

if(REWRITE_TESTS)
  enable_testing()
endif()
if(REWRITE_OPS)
  add_subdirectory(kernels)
  if(NOT TARGET rewrite_cuda)
    target_compile_definitions(rewrite_core PRIVATE REWRITE_OPS_LACK_CUDA)
  endif()
endif()
if(REWRITE_PYTHON)
  add_subdirectory(src/python)
endif()
if(REWRITE_TESTS)
  add_subdirectory(tests)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(src/cmake/install.cmake)
endif()
