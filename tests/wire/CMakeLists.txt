foreach(subject fragment_order framing overrun resending)
  add_scenarios(wire ${subject} BACKENDS raw udp)
  target_sources(wire_${subject} PRIVATE tracing.c)
endforeach()
