# `cmake --install` gives the headers and packages for find_package(ego) and pkg-config. `cpack` makes an archive of the same.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ego)

install(DIRECTORY include/ego TYPE INCLUDE)
install(TARGETS ego ego_compiled EXPORT ego-targets)
install(EXPORT ego-targets NAMESPACE ego:: DESTINATION ${package_dir})

configure_package_config_file(cmake/ego-config.cmake.in ego-config.cmake INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(ego-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/ego-config.cmake ${PROJECT_BINARY_DIR}/ego-config-version.cmake
        DESTINATION ${package_dir})

configure_file(cmake/ego.pc.in ego.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ego.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
include(CPack)
