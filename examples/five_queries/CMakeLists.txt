# A project of its own, which finds an installed VIVA; see docs/install.md.
cmake_minimum_required(VERSION 3.26)
project(five_queries LANGUAGES CXX)

if(NOT TARGET viva::viva)
  find_package(viva 0.1 REQUIRED)
endif()
add_executable(five_queries five_queries.cc)
target_link_libraries(five_queries PRIVATE viva::viva)
