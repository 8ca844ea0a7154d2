set(backends shm tcp udp raw roce auto)

add_library(test_flow STATIC flow.c)
target_link_libraries(test_flow PUBLIC test_verbs)

# Scenarios whose names begin with "slow_" make a test of their own, with that label. No other name
# may have an l for its second letter. The others run on the backends that follow the subject.
function(add_survival subject)
  set(program survival_${subject})
  add_scenarios(survival ${subject})
  target_link_libraries(${program} PRIVATE test_flow)
  foreach(backend IN LISTS backends)
    set(name survival.${subject}.${backend})
    add_test(NAME ${name}.slow COMMAND ${program} "slow_*")
    set_tests_properties(${name}.slow PROPERTIES ENVIRONMENT ANYVERBS_BACKEND=${backend}
                         LABELS "survival;${backend};slow" SKIP_RETURN_CODE 77 TIMEOUT 1800)
    if(backend IN_LIST ARGN)
      add_test(NAME ${name} COMMAND ${program} "?[!l]*")
      set_tests_properties(${name} PROPERTIES ENVIRONMENT ANYVERBS_BACKEND=${backend}
                           LABELS "survival;${backend}" SKIP_RETURN_CODE 77)
    endif()
  endforeach()
endfunction()

add_survival(peers ${backends})
add_survival(restart shm tcp udp raw)

if(NOT TARGET test_cm)
  message(STATUS "Most survival tests are left out: librdmacm is missing (Debian: librdmacm-dev)")
  return()
endif()

add_survival(disturbance shm tcp udp raw roce)
target_link_libraries(survival_disturbance PRIVATE test_cm anyverbs ${RDMACM_LIBRARY})

add_survival(shortage auto)
target_sources(survival_shortage PRIVATE cm_life.c rationing.c vapi_life.c verbs_life.c)
set_source_files_properties(rationing.c PROPERTIES COMPILE_OPTIONS
                            "-fno-sanitize=all;-fno-builtin;-U_FORTIFY_SOURCE")
# librdmacm comes after libanyverbs, as under LD_PRELOAD.
target_link_libraries(survival_shortage PRIVATE vapi anyverbs ${RDMACM_LIBRARY} ${CMAKE_DL_LIBS})

file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/draft/key "a key that only these tests use\n")
file(COPY ${CMAKE_CURRENT_BINARY_DIR}/draft/key DESTINATION ${CMAKE_CURRENT_BINARY_DIR}
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE)
foreach(backend tcp udp)
  add_test(NAME survival.shortage.${backend}.keyed COMMAND survival_shortage "slow_verbs*/per-qp")
  set_tests_properties(
    survival.shortage.${backend}.keyed PROPERTIES
    ENVIRONMENT "ANYVERBS_BACKEND=${backend};ANYVERBS_KEY_FILE=${CMAKE_CURRENT_BINARY_DIR}/key"
    LABELS "survival;${backend};slow" SKIP_RETURN_CODE 77 TIMEOUT 1800)
endforeach()

add_survival(flood auto)
target_sources(survival_flood PRIVATE strangers.c)
target_link_libraries(survival_flood PRIVATE test_cm anyverbs ${RDMACM_LIBRARY})
