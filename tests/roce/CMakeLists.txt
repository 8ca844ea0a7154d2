# The library hides its packet code, so these programs get a copy of their own.
set(source ${PROJECT_SOURCE_DIR}/src)
add_library(test_roce STATIC puppet.c ${source}/roce/packet.c ${source}/roce/envelope.c
                             ${source}/core/dma.c ${source}/core/log.c ${source}/core/system.c)
target_include_directories(test_roce PUBLIC ${source})
target_link_libraries(test_roce PUBLIC test_verbs ${CMAKE_DL_LIBS})

foreach(subject requesting responding sharing)
  add_scenarios(roce ${subject} BACKENDS roce)
  target_link_libraries(roce_${subject} PRIVATE test_roce)
endforeach()

add_executable(roce_reencode reencode.c)
target_link_libraries(roce_reencode PRIVATE test_roce pcap)

add_test(NAME roce.soft_roce COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/soft_roce.sh ${PROJECT_BINARY_DIR}
                                     ${ANYVERBS_SANITIZE})
set_tests_properties(roce.soft_roce PROPERTIES LABELS "roce;guest;slow" SKIP_RETURN_CODE 77
                                               TIMEOUT 1800 RUN_SERIAL ON)
