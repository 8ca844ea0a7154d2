# Each shell's script gets the tables of options.cmake, as lines with '|' between their fields.

macro(offer_command name description)
  list(APPEND command_lines "${name}|${description}")
endmacro()

function(offer commands name kind description)
  list(JOIN ARGN " " words)
  set(option_lines ${option_lines} "${commands}|--${name}|${kind}|${words}|${description}"
      PARENT_SCOPE)
endfunction()

set(command_lines)
set(option_lines)
include(options.cmake)
list(JOIN command_lines "\n" command_table)
list(JOIN option_lines "\n" option_table)
list(JOIN sched_commands " " sched_commands)
list(JOIN policies " " policies)

function(add_completion template folder name)
  configure_file(${template} ${PROJECT_BINARY_DIR}/share/${folder}/${name} @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/share/${folder}/${name} DESTINATION share/${folder})
endfunction()

add_completion(bash.sh bash-completion/completions anyverbs)
add_completion(zsh.in zsh/site-functions _anyverbs)
add_completion(fish.in fish/vendor_completions.d anyverbs.fish)
