find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 3 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cc)
pybind11_add_module(_engine NO_EXTRAS ${sources})
find_package(dlpack REQUIRED)
target_link_libraries(_engine PRIVATE viva::viva dlpack::dlpack)

if(VIVA_TORCH)
  add_dependencies(_engine viva_torch)
endif()

if(SKBUILD)
  set_target_properties(_engine PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS _engine viva LIBRARY DESTINATION viva)
  if(VIVA_TORCH)
    install(TARGETS viva_torch LIBRARY DESTINATION viva)
  endif()
else()
  # The checkout's package is then importable as it stands.
  set_target_properties(_engine PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/viva)
endif()
