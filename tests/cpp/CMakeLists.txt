find_package(Catch2 3 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(viva_tests ${sources})
# The tests reach inside, so they see every layer's headers.
target_include_directories(viva_tests PRIVATE
                           $<TARGET_PROPERTY:viva_api,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(viva_tests PRIVATE viva::viva absl::flat_hash_map PkgConfig::FFmpeg
                      Catch2::Catch2WithMain)
target_compile_options(viva_tests PRIVATE -O0)
target_compile_definitions(viva_tests PRIVATE VIVA_SQL_TESTS="${PROJECT_SOURCE_DIR}/tests/sql")
# clang-tidy looks for its settings beside the unity build's files.
configure_file(.clang-tidy .clang-tidy COPYONLY)

add_subdirectory(driver)
add_dependencies(viva_tests stand_in_nvcuvid viva_torch)
set_source_files_properties(nvdec_test.cc PROPERTIES COMPILE_DEFINITIONS
                            VIVA_STAND_IN_DRIVER="$<TARGET_FILE:stand_in_nvcuvid>")
