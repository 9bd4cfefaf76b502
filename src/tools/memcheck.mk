# The specs under compute-sanitizer, on a GPU. It holds CUPTI itself, so the specs that need that stay out,
# and so do those that fault on purpose. It leaves child processes alone: it would change their exit codes.

MEMCHECK_SPECS := spec/runtime spec/compile spec/experiment spec/measure/rig_spec.lua spec/measure/time_spec.lua

.PHONY: memcheck

memcheck: all $(SPEC_LIBRARIES)
	@env -u MAKEFLAGS -u MAKELEVEL $(IN_BUILD) CUDALAB_SPEC_LUA=$(LUA_PROGRAM) CUDALAB_SPEC_TOOLKIT=$(TOOLKIT) \
		compute-sanitizer --target-processes application-only --report-api-errors no --error-exitcode 1 \
		$(INTERPRETER) spec/support/runner.lua --exclude-tags=cupti,illegal $(or $(SPEC),$(MEMCHECK_SPECS))
