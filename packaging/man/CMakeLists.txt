# The manual pages. tests/package compares them with the command's help and the library's exports.

set(manuals ${PROJECT_BINARY_DIR}/share/man)
# vstat is not on the PATH, so its page has a suffix and leaves the plain name to other packages.
foreach(page anyverbs.1 anyverbs-bench.1 anyverbs-report.1 anyverbs-top.1 anyverbs-graph.1
             anyverbs-probe.1 anyverbs-place.1 anyverbs-agent.1 anyverbs-sched.1
             vstat.1anyverbs anyverbs.3)
  string(REGEX MATCH "[0-9]" section ${page})
  configure_file(${page} ${manuals}/man${section}/${page} @ONLY)
  install(FILES ${manuals}/man${section}/${page} DESTINATION share/man/man${section})
endforeach()

# Each call in the NAME section leads to the library's page.
file(STRINGS anyverbs.3 calls REGEX "^anyverbs_[a-z_]+,?$")
foreach(line ${calls})
  string(REPLACE "," "" call ${line})
  file(WRITE ${manuals}/man3/${call}.3 ".so man3/anyverbs.3\n")
  install(FILES ${manuals}/man3/${call}.3 DESTINATION share/man/man3)
endforeach()
