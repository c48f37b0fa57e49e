#!/usr/bin/env bash
# A heap that we did not design: the .NET SDK's C# compiler server, after it has compiled a program.
# shellcheck source=tools/bench/common.sh
. "$(dirname "$0")/common.sh"

sdk=$(dotnet --list-sdks | sed -n '$s/^\([^ ]*\) \[\(.*\)\]$/\2\/\1/p')
framework=$(dotnet --list-runtimes | sed -n 's/^Microsoft.NETCore.App \([^ ]*\) \[\(.*\)\]$/\2\/\1/p' | tail -n 1)
web_framework=${framework/NETCore/AspNetCore}
references=()
for library in "$framework"/*.dll "$web_framework"/*.dll; do
    references+=("-r:$library")
done

printf 'global using System%s;\n' '' .Collections.Generic .IO .Linq .Net.Http .Threading .Threading.Tasks >"$work/Usings.cs"

collect_with_stock_tool() {
    measure stock-collect "$stock" collect -p "$target" -o "$work/stock.gcdump" -t "$1"
}

dotnet "$sdk/Roslyn/bincore/VBCSCompiler.dll" "-pipename:gcdump-bench-$$" &
target=$!
until "$gcdump" ps 2>/dev/null | grep -qw "$target"; do
    kill -0 "$target" || die "the compiler server did not start"
    sleep 0.2
done
sleep 2
dotnet "$sdk/Roslyn/bincore/csc.dll" "-shared:gcdump-bench-$$" -nologo -nullable "${references[@]}" \
    "-out:$work/Leaks.dll" "$work/Usings.cs" samples/dotnet/Leaks/*.cs >"$work/csc.out" || die "the compiler failed: $(head "$work/csc.out")"

measure trace "$gcdump" collect -p "$target" --trace-only -o "$work/compiler.nettrace"
heading "The C# compiler server, $(fact "$work/compiler.nettrace" objects) objects"
for ((run = 0; run < runs; run++)); do
    measure collect "$gcdump" collect -p "$target" -o "$work/ours.gcdump"
done
race_stock_collect 5 collect_with_stock_tool
stop_target
race_convert "$work/compiler.nettrace"
race_report "$work/ours.gcdump"
