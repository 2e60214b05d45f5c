add_executable(find_bicycles find_bicycles.cc)
target_link_libraries(find_bicycles PRIVATE viva::viva absl::str_format)
add_subdirectory(five_queries)
