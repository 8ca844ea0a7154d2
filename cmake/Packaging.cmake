# What other builds use to find an installed prefix. No file holds the prefix, so it can be moved.

include(CMakePackageConfigHelpers)

install(DIRECTORY include/anyverbs DESTINATION include)
install(FILES LICENSE DESTINATION share/doc/anyverbs)
install(DIRECTORY docs/ DESTINATION share/doc/anyverbs)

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
