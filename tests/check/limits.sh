# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# The checker with very many objects.

# shellcheck source=tests/check/twins.sh
source "$here/../check/twins.sh"

test_many_receives_and_regions() {
    twins overlap_among_many "overlaps 1 at 1 site"
}

test_quarantine_is_bounded() {
    twins outlast_quarantine "stale-handles 1 at 1 site"
}
