# The emulated machines of tests/lab/. `make setup` before any of these goals prepares all of them.

.PHONY: lab-tools

lab-tools: static static-arm64
