# shellcheck shell=bash disable=SC2154,SC2034 # harness.sh and twins.sh share the variables
# Each kind of mistake is reported with its values and its place, and its innocent twin is not.

# shellcheck source=tests/check/twins.sh
source "$here/../check/twins.sh"

test_changed_sends() {
    twins change_send "changed-sends 3 at 1 site"
    twins change_unsignalled_write "changed-sends 1 at 1 site"
    twins change_before_answer "changed-sends 1 at 1 site"
    twins change_with_new_calls "changed-sends 1 at 1 site"
}

test_freed_memory() {
    twins unmap_pages "freed-memory 4 at 4 sites"
    twins unmap_pinned "freed-memory 1 at 1 site"
    twins detach_segment "freed-memory 1 at 1 site"
    twins free_blocks "freed-memory 2 at 2 sites"
    twins free_in_library "freed-memory 1 at 1 site"
    twins use_unmapped_from_cache "freed-memory 1 at 1 site"
    twins free_under_receive "freed-memory 1 at 1 site"
}

test_overlaps() {
    twins overlap_receives "overlaps 1 at 1 site"
    twins overlap_in_srq "overlaps 1 at 1 site"
    twins overlap_past_header "overlaps 1 at 1 site"
    twins overlap_with_gone "overlaps 1 at 1 site"
}

test_small_cqs() {
    twins outgrow_cq "small-cqs 2 at 1 site"
    twins lean_on_rounding "small-cqs 6 at 3 sites"
    twins outgrow_cq_unconnected "small-cqs 2 at 1 site"
    twins owe_too_much "small-cqs 1 at 1 site"
}

test_unsignalled() {
    twins signal_none_of_few "unsignalled 1 at 1 site"
    twins signal_nothing "unsignalled 1 at 1 site"
}

test_stale_handles() {
    twins use_destroyed_queues "stale-handles 9 at 9 sites"
    twins use_destroyed_others "stale-handles 8 at 8 sites"
}

test_stale_keys() {
    twins use_old_lkey "stale-keys 1 at 1 site"
    twins use_old_rkey "stale-keys 1 at 1 site"
    twins deregister_in_use "stale-keys 1 at 1 site"
}

test_events() {
    mode=fail,no-leaks
    twins exit_with_events "events 2 at 2 sites"
    twins acknowledge_too_many "events 1 at 1 site"
}

test_event_that_blocks() {
    run_case 0 destroy_with_event innocent
    equals "$err" ""

    "$anyverbs" run --backend udp --check -- "$mistakes" destroy_with_event guilty >out 2>err &
    local program=$! limit=$((SECONDS + 60))
    until [[ -s err ]] || ((SECONDS > limit)); do
        sleep 0.05
    done
    kill "$program" || fail "it did not block"
    wait "$program" || true
    out=$(<out) err=$(<err)
    reports_are_as_announced destroy_with_event
    mode=fail run_case 99 destroy_with_event guilty
    contains "$err" "1 unacknowledged completion event"
}

test_leaks() {
    twins close_with_domain "leaks 1 at 1 site"
    twins leak_context "leaks 1 at 1 site"
}
