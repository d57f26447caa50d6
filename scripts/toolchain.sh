# Where glslc and the Vulkan headers come from. Those of Debian 12 predate cooperative matrices.
# $VKERN_TOOLCHAIN is "system", "conda-forge", or unset for the system's if it is new enough or
# the only one to be had.
# shellcheck shell=bash

system_knows_matrix_units() {
    has glslc && has cc || return 1
    printf '#version 450\n#extension GL_KHR_cooperative_matrix : require\nvoid main() {}\n' |
        glslc -fshader-stage=compute --target-env=vulkan1.2 -o /dev/null - 2>/dev/null || return 1
    printf '#include <vulkan/vulkan_core.h>\nint known = VK_KHR_cooperative_matrix;\n' |
        cc ${VULKAN_SDK:+"-I$VULKAN_SDK/include"} -fsyntax-only -x c - 2>/dev/null
}

# from_conda_forge NAME PACKAGE...: makes the environment .toolchain/NAME, unless it is there.
from_conda_forge() {
    local prefix=$root/.toolchain/$1 tool
    [[ -f $prefix/.complete ]] && return
    tool=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    say "installing ${*:2} from conda-forge in .toolchain"
    rm -rf "$prefix"
    "$tool" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        "${@:2}" >&2 && touch "$prefix/.complete"
}

# Sets $toolchain, and $toolchain_options for CMake.
choose_toolchain() {
    toolchain=${VKERN_TOOLCHAIN:-}
    [[ $toolchain =~ ^(|system|conda-forge)$ ]] ||
        die "VKERN_TOOLCHAIN is \"$toolchain\", and must be system, conda-forge or unset"
    [[ -n $toolchain ]] || ! system_knows_matrix_units || toolchain=system
    if [[ $toolchain != system ]] && from_conda_forge compiler shaderc libvulkan-headers; then
        toolchain=conda-forge
        toolchain_options=("-DGLSLC=$root/.toolchain/compiler/bin/glslc"
            "-DVULKAN_INCLUDE_DIR=$root/.toolchain/compiler/include")
        return
    fi
    [[ $toolchain != conda-forge ]] ||
        die "cannot install from conda-forge: that needs micromamba or conda, and the network"

    local missing=()
    has glslc || missing+=(glslc)
    has_header vulkan/vulkan_core.h || [[ -n ${VULKAN_SDK:-} ]] || missing+=(libvulkan-dev)
    install_packages "${missing[@]}"
    [[ -n $toolchain ]] || system_knows_matrix_units ||
        say "this system's glslc or Vulkan headers are too old for matrix units, so the build" \
            "leaves those kernels out. With micromamba or conda, newer ones come from conda-forge."
    toolchain=system
    toolchain_options=(-UGLSLC -UVULKAN_INCLUDE_DIR)
}

# use_conda_forge_runtime FOLDER: a validation layer as new as that compiler, and without a GPU, a
# lavapipe that has cooperative matrices.
use_conda_forge_runtime() {
    local prefix=$root/.toolchain/runtime
    from_conda_forge runtime libvulkan-loader vulkan-validation-layers mesa-lavapipe ||
        die "cannot install the validation layer and lavapipe from conda-forge"
    export LD_LIBRARY_PATH=$prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export VK_LAYER_PATH=$prefix/share/vulkan/explicit_layer.d
    if [[ -z ${VK_DRIVER_FILES:-} && $("$1/vktune" --list 2>/dev/null) != *" GPU, "* ]]; then
        VK_DRIVER_FILES=$(echo "$prefix"/share/vulkan/icd.d/lvp_icd.*.json)
        export VK_DRIVER_FILES
    fi
}
