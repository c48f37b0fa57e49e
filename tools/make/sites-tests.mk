# Sited refers to a project outside its folder, and the fuzzers start from both assemblies.
build/dotnet/Sited/Sited.dll: $(wildcard tests/sites/programs/Vendor/*.cs*)
run-fuzzer-assembly run-fuzzer-sites: build/dotnet/Sited/Sited.dll
