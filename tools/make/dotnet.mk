# C# programs: each samples/dotnet/<Name>/ or tests/dotnet/<Name>/ with a <Name>.csproj becomes
# build/dotnet/<Name>/<Name>.dll, where the .NET SDK is installed. Sanitizer builds share them.

DOTNET_PROJECTS := $(wildcard samples/dotnet/*/*.csproj tests/dotnet/*/*.csproj)
HAVE_DOTNET_SDK = $(shell dotnet --list-sdks 2>/dev/null)

define dotnet_program
DOTNET_PROGRAMS += build/dotnet/$(2)/$(2).dll
build/dotnet/$(2)/$(2).dll: $(1) $(shell find $(dir $(1)) -name '*.cs')
	$$(call say,CSC)
	@mkdir -p build/dotnet
	$$(Q)DOTNET_CLI_TELEMETRY_OPTOUT=1 dotnet build $(1) -c Release --nologo --disable-build-servers \
	    -p:NuGetAudit=false --artifacts-path build/dotnet/.work/$(2) -o $$(@D) > build/dotnet/$(2).log || \
	    { cat build/dotnet/$(2).log; exit 1; }
	@touch $$@
endef
$(foreach project,$(DOTNET_PROJECTS),$(eval $(call dotnet_program,$(project),$(basename $(notdir $(project))))))

test-fixtures: $(if $(HAVE_DOTNET_SDK),$(DOTNET_PROGRAMS))
