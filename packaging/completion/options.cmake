# What the three shells complete. tests/package compares it with the command's own help.
#
# offer(COMMANDS NAME KIND DESCRIPTION [WORD...]), where KIND says what the value is:
#   switch     there is none              optional   a list, and only after '='
#   word       one of the words, or any   list       words with commas between them
#   file       a file                     folder     a folder
#   interface  a network interface        word_file  a word, and perhaps ':' and a file

offer_command(run "run a program with the RDMA device")
offer_command(env "print the same set-up as shell exports")
offer_command(info "show the device, and which backends work here")
offer_command(top "watch the running jobs")
offer_command(report "say what limits a job")
offer_command(bench "measure latency, bandwidth and more")
offer_command(help "show the help of a command")

set(all "run env info bench")
set(software_backends auto shm udp tcp raw roce)

# The faults are those of the parser's own table.
set(parser ${PROJECT_SOURCE_DIR}/src/inject/spec.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${parser})
file(STRINGS ${parser} faults REGEX "AV_FAULT_.* = {\"")
list(TRANSFORM faults REPLACE ".*\"(.*)\".*" "\\1=")

offer("${all} top report" help switch "show the help")
offer("${all} top report" version switch "show the version")
offer("run env" mpi switch "also make Open MPI and UCX use the device")
offer(info mthome switch "print the prefix for old VAPI makefiles")

offer("run env info" backend word "how bytes travel" ${software_backends} rdma)
offer(${all} interface interface "the network interface")
offer(${all} ip-version word "which address of the interface to use" auto 4 6)
offer(${all} device-name word "the name that programs see")
offer(${all} hosts-file file "LIDs and addresses of other hosts")
offer(${all} progress word "whether each QP has its own threads" auto per-qp shared)
offer(${all} fragment-size word "bytes in a piece of a long message" auto)
offer(${all} fragment-order word "which piece travels first" auto reverse forward)
offer(${all} single-copy word "whether shm may copy between processes" auto off)
offer(${all} patience word "the least wait for a silent peer")
offer(${all} port-base word "the first port to use")
offer(${all} capture file "write the traffic to a pcap file")
offer(${all} capture-snap word "bytes to keep of each packet" all)
offer(${all} capture-limit word "the size at which a capture ends" none)
offer(${all} log word_file "what is explained, and where" off cause error info debug)
offer("run env info" check optional "report mistakes that hardware lets through" off on fail
      no-changed-sends no-freed-memory no-overlaps no-small-cqs no-unsignalled no-stale-handles
      no-stale-keys no-events no-leaks)
offer(${all} inject list "faults to cause" seed= ${faults})
offer(${all} key-file file "a secret that peers must share")
offer(${all} monitor word "what is measured" times counts off)
offer("run env info" report folder "leave the figures of each process in a folder")
offer("run env info" job word "the name under which processes are shown together")
offer(${all} wait word "whether a rank that polls in vain gives up its core" auto spin sleep)
offer("run env info" cosched optional "raise the CPU weight of a job that communicates" on off)

offer(top interval word "seconds between updates")
offer(top once switch "print plain text once")
offer("top report" json switch "print JSON")
offer(top prometheus switch "print the text format of Prometheus")
offer(report html file "also write a page with charts")
offer(report run word "which run of the folder to report")

offer(bench suite list "what to measure" all latency rate pingpong bandwidth microvapi fragments
      order daemons congestion scale balance monitor waiting hogs)
offer(bench backend list "the backends to measure" ${software_backends})
offer(bench operation list "the operations to measure" send write read)
offer(bench api list "the interfaces to measure" verbs vapi)
offer(bench size word "bytes in a message")
offer(bench compare list "what else to measure" sockets ucx libfabric none)
offer(bench quick switch "one short round of fewer cases")
offer(bench rounds word "turns that each case takes")
offer(bench time word "milliseconds timed in each turn")
offer(bench time-limit word "seconds after which a turn has failed")
offer(bench csv file "write the results as CSV")
offer(bench json file "write the results as JSON")
offer(bench plots folder "draw plots in a folder")
offer(bench plot-format word "the format of the plots" svg png)
offer(bench serve switch "wait for clients")
offer(bench listen word "serve on this address alone")
offer(bench port word "the port of the server")
offer(bench loopback switch "make no network namespaces")
offer(bench loss word "percent of frames lost on the lossy link")
offer(bench link-rate word "megabits a second into the one receiver")
offer(bench link-queue word "bytes queued before that link")
offer(bench senders word "senders into the one receiver")
offer(bench qps word "QPs in the crowded process")
offer(bench processes word "processes in the all-to-all")
