# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables
# The page of `anyverbs report --html`, as Chromium lays it out.

# shellcheck source=tests/report/common.sh
source "$here/../report/common.sh"

# Leaves what the browser makes of the folder's page in $out, as JSON. The page's policy is taken
# out, so that the probe runs, and so would any script that a name had brought in.
open_page() {
    needs chromium
    needs_own_network
    expect 0 "$anyverbs" report --html page.html "$1"
    sed '/Content-Security-Policy/d' page.html - >probed.html <<'END'
<script>
const all = selector => [...document.querySelectorAll(selector)];
const widths = selector => all(selector).map(shape => shape.getBoundingClientRect().width);
const chart = name => `svg[aria-label="${name}"] `;
document.body.textContent = "PROBE" + encodeURIComponent(JSON.stringify({
    heading: all("h1")[0].textContent,
    figures: all(".figures b").map(figure => figure.textContent),
    cells: all("td").map(cell => cell.textContent),
    intruders: all("script, [src], [href], [onerror]").length - 1,
    loads: performance.getEntriesByType("resource").length,
    overflows: document.documentElement.scrollWidth > innerWidth,
    useful: widths(chart("Time by rank") + ".useful"),
    regions: widths(chart("Time by region") + ".waiting"),
    matrix: all(chart("Traffic matrix") + ".cell").map(cell => cell.textContent),
    heights: all("svg").map(svg => svg.getBoundingClientRect().height),
}));
</script>
END
    local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update --user-data-dir=profile)
    ((EUID != 0)) || flags+=(--no-sandbox)
    HOME=$scratch expect 0 timeout 120 chromium "${flags[@]}" --window-size=1100,900 --dump-dom \
        "file://$scratch/probed.html"
    out=$(sed -nE 's/.*<body>PROBE([^<]*).*/\1/p' <<<"$out")
    out=$(printf %b "${out//%/\\x}")
    [[ -n $out ]] || fail "the probe didn't run"
    holds '.intruders == 0 and .loads == 0 and (.overflows | not) and (.heights | max) < 800'
}

test_two_ranks_with_hostile_names() {
    local name='"</script><img src=x onerror=\"f(\u0027&amp;\u0027)\"></title></svg>"'
    make_job results 2 ".job = $name | .host = $name | .command = $name |
        .waiting_ns = 8e9 * (1 - .rank) |
        .regions = [{name: $name, visits: 1, elapsed_ns, waiting_ns}]"
    open_page results
    holds ".heading == \"Job \" + $name + \": \" + $name"
    holds "[.cells[] | select(. == $name)] | length == 3"
    holds '.figures == ["0.556", "1.000", "0.556"]'
    holds '.useful[1] > 500 and (.useful[0] / .useful[1] | near(1 / 9)) and .regions[0] > 100'
    holds '.matrix[0] == "From rank 0 to rank 1: 20.0 KiB in 20 messages" and (.matrix | length) == 2'
}

test_one_slow_rank_in_a_thousand_stands_out() {
    make_job results 1000 '.waiting_ns = (if .rank == 777 then 0 else 6e9 end)'
    open_page results
    holds '.useful | max / min | near(3)'
    holds '(.matrix | length) > 100 and (.cells | index("node124")) != null'
    (($(stat --format %s page.html) < 1000000)) || fail "the page has 1 MB or more"
}
