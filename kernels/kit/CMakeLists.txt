# `rewrite kernels --source` puts this beside formulas.h, kernels/kit/ and onnxruntime/.
cmake_minimum_required(VERSION 3.25)
project(custom_ops LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)

file(GLOB sources kernels/kit/*.cpp)
add_library(custom_ops MODULE ${sources})
target_include_directories(custom_ops PRIVATE . onnxruntime)
target_compile_options(custom_ops PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-O3;-funroll-loops;-fno-trapping-math;-fno-math-errno>")

# It is loaded into other programs, whose C++ library may be older.
target_link_options(custom_ops PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  endif()
  enable_language(CUDA)
  target_sources(custom_ops PRIVATE kernels/kit/cuda_formulas.cu)
  # CMake 3.25.1 does not know that nvcc has this standard.
  target_compile_options(custom_ops PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
  target_compile_definitions(custom_ops PRIVATE REWRITE_HAS_CUDA)
  set_target_properties(custom_ops PROPERTIES CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
else()
  message(WARNING "There is no CUDA compiler, so the operators will run on the CPU only.")
endif()
