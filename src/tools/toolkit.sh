# shellcheck shell=sh disable=SC2154
# Finds a CUDA toolkit, or installs the parts of one into $build/toolkit.

# cupti_profiler_host.h came with 12.6 Update 2, the oldest release that works.
TOOLKIT_HEADERS="cuda.h cudaTypedefs.h cuda_occupancy.h nvrtc.h cupti.h cupti_profiler_host.h nvtx3/nvToolsExt.h"
# The oldest release that knows Blackwell: an older toolkit suits more drivers.
CONDA_CUDA_VERSION=12.8

# toolkit_folder ROOT FILE: the part of the toolkit that holds FILE. The module searches the same parts.
toolkit_folder() {
	for part in "$1" "$1/targets/$(uname -m)-linux" "$1/targets/sbsa-linux" "$1/extras/CUPTI"; do
		if [ -f "$part/$2" ]; then
			printf %s "$part"
			return
		fi
	done
	return 1
}

is_toolkit() {
	for header in $TOOLKIT_HEADERS; do
		toolkit_folder "$1" "include/$header" >/dev/null || return 1
	done
}

find_toolkit() {
	nvcc=$(command -v nvcc) && nvcc=$(readlink -f "$nvcc") || nvcc=
	newest=$(printf '%s\n' /usr/local/cuda-* | sort -V | tail -n 1)
	for root in "${CUDA_HOME:-}" "${nvcc%/bin/nvcc}" /usr/local/cuda "$newest" /usr/local/cuda-* /opt/cuda /usr \
		"${CONDA_PREFIX:-}" "$build/toolkit"; do
		if [ -n "$root" ] && is_toolkit "$root"; then
			(CDPATH='' cd "$root" && pwd)
			return
		fi
	done
	return 1
}

install_toolkit() {
	case $(uname -m) in
	x86_64) platform=linux-64 ;;
	*) platform=linux-$(uname -m) ;;
	esac
	conda_install "the CUDA toolkit (12.6 or later, with NVRTC and CUPTI)" "$build/toolkit" \
		"cuda-version=$CONDA_CUDA_VERSION" cuda-nvrtc-dev cuda-cupti-dev cuda-nvtx-dev cuda-nvdisasm \
		"cuda-cudart-dev_$platform" "cuda-driver-dev_$platform" "cuda-crt-dev_$platform" "cuda-cccl_$platform"
	is_toolkit "$build/toolkit" || die "$build/toolkit lacks one of $TOOLKIT_HEADERS"
}

toolkit_version() {
	sed -n 's/^#define CUDA_VERSION *//p' "$(toolkit_folder "$1" include/cuda.h)/include/cuda.h"
}

toolkit_cflags() {
	for header in $TOOLKIT_HEADERS; do
		include_flag "$(toolkit_folder "$1" "include/$header")/include"
		echo
	done | uniq | tr -d '\n'
}

# The stubs let a program link where there is no driver.
driver_libs() {
	for stubs in lib64/stubs lib/stubs; do
		if part=$(toolkit_folder "$1" "$stubs/libcuda.so"); then
			printf -- '-L%s ' "$(quote "$part/$stubs")"
			break
		fi
	done
	printf -- -lcuda
}
