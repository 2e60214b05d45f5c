cmake_minimum_required(VERSION 3.26)
project(viva VERSION 0.1.0 LANGUAGES CXX)

option(VIVA_PYTHON "Build the Python module" ON)
option(VIVA_TORCH "Build the LibTorch backend, which runs TorchScript and uses GPUs" ON)
option(VIVA_DEVELOP "Build the tests and examples, and make warnings errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# Most of the time that a file takes, to compile and to lint, goes to its headers. So a folder's
# files are compiled a dozen at a time, and their private names must differ.
option(CMAKE_UNITY_BUILD "Compile several files as one" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)

if(VIVA_DEVELOP)
  # Designated initializers leave fields to their defaults on purpose, and GCC's guess at
  # uninitialized values misfires inside std::variant. It takes a unity build's files for headers.
  set(warnings -Wall -Wextra -Werror -Wno-missing-field-initializers
      $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-subobject-linkage>)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")
endif()

# Wherever there is an nvcc, with a GPU or without. The driver compiles for GPUs after Turing.
include(CheckLanguage)
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "The GPUs to compile for")
  enable_language(CUDA)
endif()

include(cmake/abseil.cmake)
add_subdirectory(lib)
if(NOT SKBUILD)
  include(cmake/package.cmake)
endif()
if(VIVA_PYTHON)
  add_subdirectory(python)
endif()
if(VIVA_DEVELOP)
  add_subdirectory(benchmarks)
  add_subdirectory(examples)
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/gpu)
endif()
