# What `cmake --install` gives: the library, its headers, and viva::viva for find_package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/viva)
set_target_properties(viva_headers PROPERTIES EXPORT_NAME api)
install(TARGETS viva viva_headers EXPORT viva-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(VIVA_TORCH)
  install(TARGETS viva_torch LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(DIRECTORY include/viva TYPE INCLUDE)
install(EXPORT viva-targets NAMESPACE viva:: DESTINATION ${package_folder})
write_basic_package_version_file(viva-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/viva-config.cmake ${PROJECT_BINARY_DIR}/viva-config-version.cmake
        DESTINATION ${package_folder})
