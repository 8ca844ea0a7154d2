# shellcheck shell=bash
# Reading what a probe wrote.

# figure FILE LINE KEY   LINE is "HOST" or "link HOST HOST"; in seconds and in bytes a second
figure() {
    tr -s ' ' <"$1" | awk -v line="$2 " -v key="$3=" '
        index($0, line) == 1 {
            for (i = 2; i <= NF; i++)
                if (index($i, key) == 1)
                    text = substr($i, length(key) + 1)
        }
        END {
            unit = text ~ /us$/ ? 1e-6 : text ~ /ms$/ ? 1e-3 : text ~ /MB.s$/ ? 1e6 : text ~ /GB.s$/ ? 1e9 : 1
            print text == "" ? "none" : text * unit
        }'
}

# within FIGURE LEAST MOST   the bounds may be expressions
within() {
    awk "BEGIN { exit !($1 >= $2 && $1 <= $3) }" || fail "$1 is not from $2 to $3"
}

# describes FILE HOST...   it has these hosts, in this order, and every figure of theirs
describes() {
    local hosts=("${@:2}") i other
    equals "$(awk '/ slots=/ { print $1 }' "$1" | xargs)" "${*:2}"
    equals "$(grep -m 1 '^[^#]' "$1")" "version 1"
    equals "$(grep -c '^link' "$1")" $((${#hosts[@]} * (${#hosts[@]} + 1) / 2))
    for i in "${!hosts[@]}"; do
        within "$(figure "$1" "${hosts[i]}" speed)" 0.000001 100
        within "$(figure "$1" "${hosts[i]}" cpus)" 0.001 "$(figure "$1" "${hosts[i]}" slots)"
        for other in "${hosts[@]:i}"; do
            within "$(figure "$1" "link ${hosts[i]} $other" latency)" 1e-9 60
            within "$(figure "$1" "link ${hosts[i]} $other" bandwidth)" 1 1e13
        done
    done
}
