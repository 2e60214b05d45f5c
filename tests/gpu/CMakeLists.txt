# `make gpu-check` builds this as a project of its own, against the PyTorch that Python imports.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.26)
  set(CMAKE_CUDA_ARCHITECTURES native CACHE STRING "")
  project(viva_gpu_check LANGUAGES CXX CUDA)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

  include(../../cmake/torch.cmake)

  set(lib ${CMAKE_CURRENT_SOURCE_DIR}/../../lib)
  add_subdirectory(${lib}/model/backends/libtorch/cuda cuda)
  target_sources(viva_cuda PRIVATE ${lib}/core/planes.cc ${lib}/model/backends/libtorch/onednn.cc
                 ${lib}/model/backends/libtorch/torch_ops.cc ${lib}/model/preprocess.cc)
endif()

foreach(program gpu_test gpu_benchmark)
  add_executable(${program} ${program}.cc)
  target_link_libraries(${program} PRIVATE viva_cuda $<TARGET_NAME_IF_EXISTS:viva_torch_ops>
                        $<TARGET_NAME_IF_EXISTS:viva>)
endforeach()
