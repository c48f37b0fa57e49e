#!/usr/bin/env bash
# Installs the npm packages that check the report page and the exports. Building needs none of them.
# Usage: npm.sh TOOLS_FOLDER
set -euo pipefail

folder=$1/npm
packages=(
    @memlab/core@2.0.7
    @msgpack/msgpack@3.1.3
    @types/node@20.9.5
    playwright-core@1.66.1
    prettier@3.10.3
    puppeteer-core@24.31.0
    typescript@5.9.3
)

if [[ $(cat "$folder/installed" 2>/dev/null) == "${packages[*]}" ]]; then
    exit 0
fi
if ! command -v npm >/dev/null; then
    echo "npm is not installed, so the tests of the report page and the exports will be skipped" >&2
    exit 0
fi
mkdir -p "$folder"
# With no install scripts, memlab does not download a browser of its own.
npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund --no-package-lock --save-exact \
    --loglevel=error "${packages[@]}"
echo "${packages[*]}" >"$folder/installed"
