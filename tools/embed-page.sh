#!/usr/bin/env bash
# Joins the report page's files into one document, and prints it as two C arrays that the report's
# data goes between. It runs nothing that was compiled, so it serves when cross-compiling too.
# Usage: embed-page.sh PAGE_FOLDER
set -euo pipefail
export LC_ALL=C

page=$1

style() {
    cat "$page"/*.css
}

# The modules become one. Only data.js, first, and main.js, last, depend on their place in it.
script() {
    local module modules=()
    for module in "$page"/*.js; do
        [[ $module == */data.js || $module == */main.js ]] || modules+=("$module")
    done
    awk '/^import / { importing = 1 }
         !importing { sub(/^export /, ""); print }
         /;$/ { importing = 0 }' "$page/data.js" "${modules[@]}" "$page/main.js"
}

# The content security policy names an element by the hash of its text, which starts with a newline.
policy_hash() {
    local hex
    hex=$({ echo && "$1"; } | sha256sum)
    for ((i = 0; i < 64; i += 2)); do
        printf '%b' "\\x${hex:i:2}"
    done | base64
}

document() {
    local line
    while IFS= read -r line; do
        case $line in
        *'<link rel="stylesheet"'*) echo '<style>' && style && echo '</style>' ;;
        *'<script type="module"'*) echo '<script type="module">' && script && echo '</script>' ;;
        *) printf '%s\n' "$line" ;;
        esac
    done <"$page/index.html" | sed "s|@STYLE_HASH@|$(policy_hash style)|; s|@SCRIPT_HASH@|$(policy_hash script)|"
}

array() {
    echo "static const unsigned char $1[] = {"
    printf '%s' "$2" | od -A n -v -t u1 | sed 's/[0-9][0-9]*/&,/g'
    echo '};'
}

text=$(document)
array page_start "${text%%@DATA@*}"
array page_end "${text#*@DATA@}"$'\n'
