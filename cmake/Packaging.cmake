# What other builds use to find an installed prefix, the manuals, and the Debian package.
# No file holds the prefix, so it can be moved.

include(CMakePackageConfigHelpers)

install(DIRECTORY include/anyverbs DESTINATION include)
install(FILES LICENSE DESTINATION share/doc/anyverbs)
install(DIRECTORY docs/ DESTINATION share/doc/anyverbs)

set(way_to_prefix ../..)
foreach(package anyverbs vapi)
  configure_file(cmake/${package}.pc.in package/${package}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/package/${package}.pc DESTINATION lib/pkgconfig)
endforeach()

write_basic_package_version_file(package/anyverbs-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES cmake/anyverbs-config.cmake
              ${PROJECT_BINARY_DIR}/package/anyverbs-config-version.cmake
        DESTINATION lib/cmake/anyverbs)
install(EXPORT anyverbs-targets NAMESPACE anyverbs:: DESTINATION lib/cmake/anyverbs)

# The same names, for a project that has this one as a subdirectory.
add_library(anyverbs::anyverbs ALIAS anyverbs)
add_library(anyverbs::vapi ALIAS vapi)
add_library(anyverbs::vapi_static ALIAS vapi_static)
add_executable(anyverbs::cli ALIAS anyverbs_cli)

add_subdirectory(packaging/man)
add_subdirectory(packaging/completion)
if(anyverbs_is_top_level)
  add_subdirectory(packaging/debian)
endif()
