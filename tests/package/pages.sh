# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# The README and docs/: no link leads nowhere, and no page is out of reach.

sources=$here/../..

links_of() {
    grep -oP '\]\(\K[^) ]+(?=\))' "$1" || true
}

# As GitHub makes them from headings.
anchors_of() {
    sed -nE 's/^#+ //p' "$1" | tr '[:upper:] ' '[:lower:]-' | tr -cd '[:alnum:]_\n-'
}

test_links_lead_somewhere() {
    local page link file
    for page in "$sources"/README.md "$sources"/docs/*.md; do
        for link in $(links_of "$page" | grep -v '://'); do
            file=${page%/*}/${link%%#*}
            [[ $link != '#'* ]] || file=$page
            [[ -f $file ]] || fail "${page##*/} links to $link, which is no file"
            [[ $link != *'#'* ]] || grep -qxF -- "${link#*#}" <<<"$(anchors_of "$file")" ||
                fail "${page##*/} links to $link, which is no heading"
        done
    done
}

test_readme_leads_to_every_page() {
    local page links
    links=$(links_of "$sources"/README.md)
    for page in "$sources"/docs/*.md; do
        contains "$links" "docs/${page##*/}"
    done
}

test_pages_that_the_sources_name_exist() {
    local names name
    names=$(cd "$sources" && grep -rohP 'docs/\K[a-z_-]+\.md' src include bench &&
        grep -ohP '[a-z_-]+\.md\b' packaging/man/*)
    contains "$names" wire.md usage.md
    for name in $names; do
        [[ -f $sources/docs/$name ]] || fail "a comment or a manual page names docs/$name, which is gone"
    done
}
