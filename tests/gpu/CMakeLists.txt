# `make gpu-check` builds this as a project of its own, against the PyTorch that Python imports.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.26)
  set(CMAKE_CUDA_ARCHITECTURES native CACHE STRING "")
  project(viva_gpu_check LANGUAGES CXX CUDA)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

  # PyTorch's own CMake files want much more of the CUDA toolkit than its compiler.
  set(TORCH_FOLDER "" CACHE PATH "The folder of the Python package torch")
  add_library(torch INTERFACE)
  target_include_directories(torch SYSTEM INTERFACE ${TORCH_FOLDER}/include)
  target_link_directories(torch INTERFACE ${TORCH_FOLDER}/lib)
  # Nothing names a symbol of the CUDA backend, which registers itself when it is loaded.
  target_link_libraries(torch INTERFACE -Wl,--no-as-needed torch_cuda torch_cpu c10
                        -Wl,--allow-shlib-undefined)

  set(lib ${CMAKE_CURRENT_SOURCE_DIR}/../../lib)
  add_subdirectory(${lib}/model/cuda cuda)
  target_sources(viva_cuda PRIVATE ${lib}/core/planes.cc ${lib}/model/cpu_runner.cc
                 ${lib}/model/onednn.cc ${lib}/model/preprocess.cc ${lib}/model/torch_graph.cc)
endif()

foreach(program gpu_test gpu_benchmark)
  add_executable(${program} ${program}.cc)
  target_link_libraries(${program} PRIVATE viva_cuda $<TARGET_NAME_IF_EXISTS:viva>)
endforeach()
