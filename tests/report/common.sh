# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables
# What the scripts of this folder share.

needs jq
fixtures=$here/../report/version-1

# holds FILTER   the JSON in $out passes it
holds() {
    jq --exit-status "def near(x): (. - x | fabs) < 0.001; $1" <<<"$out" >/dev/null ||
        fail "not true: $1"$'\n'"${out:0:3000}"
}

# make_job FOLDER RANKS [FILTER [PREFIX]]   a ring whose ranks live for 9 s; each file is filtered
make_job() {
    mkdir -p "$1"
    jq --compact-output --null-input --argjson size "$2" 'input as $file | range($size) as $rank |
        def flow($qp; $peer; $peer_qp): $file.flows[0] + {
            qp_number: (1000 + 2 * $rank + $qp), peer_qp_number: (1000 + 2 * ($peer % $size) + $peer_qp),
            gid: "10.0.0.1", peer_gid: "10.0.0.1", sent: {messages: 10, bytes: (4096 * (1 + 3 * $qp))}};
        $file + {pid: (100 + $rank), rank: $rank, job_size: $size, job: "ring", command: "./ring",
            host: "node\($rank / 8 | floor)", timing: "exact", started_at_ns: 1e12,
            taken_at_ns: 1.009e12, elapsed_ns: 9e9, waiting_ns: 0, cpu_ns: 9e9, run_queue_ns: 0,
            regions: [], flows: [flow(0; $rank + 1; 1), flow(1; $rank + $size - 1; 0)]} |
        '"${3:-.}" "$fixtures"/*.anyverbs.json |
        split --lines 1 --numeric-suffixes --suffix-length 5 --additional-suffix .anyverbs.json \
            - "$1/${4:-rank}"
}
