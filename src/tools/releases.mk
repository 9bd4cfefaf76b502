# `make test-cuda-12.8` builds with that release of CUDA, from conda-forge, and runs the specs with it.

RELEASE_GOALS := $(filter test-cuda-%,$(GOALS))
$(foreach goal,$(RELEASE_GOALS),$(eval needs.$(goal) := $(goal:test-cuda-%=toolkit-%)))

.PHONY: $(RELEASE_GOALS)

$(RELEASE_GOALS): test-cuda-%:
	@$(MAKE) test BUILD=$(BUILD)/cuda/$*/build CUDA_HOME=$(call quote,$(abspath $(BUILD))/cuda/$*/toolkit)
