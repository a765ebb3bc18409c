#pragma once

#include <limits>

#include "runtime/opencl_errors.h"

namespace whydiff {

/// For a code that each implementation numbers in its own way.
constexpr long long kNoNumber = std::numeric_limits<long long>::min();

/// DPC++ before 2025, which otherwise uses OpenCL's numbers.
constexpr ErrorCode kPluginCodes[] = {
    {-999, "PI_ERROR_UNKNOWN",
     "This is not an OpenCL code, although DPC++ may print \"Unknown OpenCL error code\". It is DPC++'s own, for a "
     "backend's error that it cannot translate, and it does not say what that error was.",
     "Level Zero, whose plugin returns it for any native error that it cannot map. That plugin starts even when the "
     "program asks for the CPU.",
     "Run `whydiff doctor`. If the program works with ONEAPI_DEVICE_SELECTOR='opencl:*' (before 2023, "
     "SYCL_DEVICE_FILTER=opencl), update the GPU's Level Zero driver. SYCL_PI_TRACE=-1 shows the call that fails."},
    {-998, "PI_ERROR_FUNCTION_ADDRESS_IS_NOT_AVAILABLE",
     "The device function exists, but its address cannot be found."},
    {-997, "PI_ERROR_COMMAND_EXECUTION_FAILURE", "A command failed while it was being queued or run.",
     "A kernel went out of bounds, or the device was reset.", "Check the kernel's log (dmesg)."},
};

constexpr ErrorCode kNvidiaCodes[] = {
    {-9999, "an unnamed error", "This is no code of the OpenCL specification.",
     "NVIDIA's driver returns it after a kernel has read or written out of bounds.",
     "Check the indices of the kernel that ran last, for example under Oclgrind."},
};

/// DPC++ from 2025.
constexpr ErrorCode kUnifiedRuntimeCodes[] = {
    {18, "UR_RESULT_ERROR_DEVICE_NOT_FOUND", "No device of the requested kind was found.",
     "ONEAPI_DEVICE_SELECTOR hides it, or its driver does not load.", "Run `whydiff doctor`."},
    {20, "UR_RESULT_ERROR_DEVICE_LOST", "The device hung, was reset or was removed.",
     "A kernel went out of bounds or ran into the watchdog.", "Check the kernel's log (dmesg)."},
    {37, "UR_RESULT_ERROR_UNINITIALIZED", "The backend's adapter did not start, or lacks this call.", "",
     "Run `whydiff doctor`."},
    {38, "UR_RESULT_ERROR_OUT_OF_HOST_MEMORY", "The host has too little memory for the call."},
    {39, "UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY", "The device has too little memory for the call."},
    {40, "UR_RESULT_ERROR_OUT_OF_RESOURCES", "The device ran out of some resource.",
     "The work-group is too large, or an earlier kernel went out of bounds."},
    {41, "UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE", "The device's compiler refused the program.", "",
     "Read the build log in the exception's message."},
    {44, "UR_RESULT_ERROR_UNSUPPORTED_FEATURE", "The backend or device lacks the feature."},
    {0x7ffffffe, "UR_RESULT_ERROR_UNKNOWN",
     "A backend failed in a way that DPC++ cannot translate. Before 2025 this was -999.", "Level Zero.",
     "Run `whydiff doctor`. SYCL_UR_TRACE=-1 shows the call that fails."},
};

constexpr ErrorCode kSyclCodes[] = {
    {kNoNumber, "errc::runtime",
     "A general failure of the SYCL runtime, such as finding no device of the requested kind.", "",
     "Read the backend's code in the exception's message."},
    {kNoNumber, "errc::kernel", "The kernel could not be queued or run."},
    {kNoNumber, "errc::accessor", "An accessor was made or used wrongly."},
    {kNoNumber, "errc::nd_range", "The range does not suit the kernel or the device."},
    {kNoNumber, "errc::event", "An event was used wrongly."},
    {kNoNumber, "errc::kernel_argument", "A kernel's argument is not valid."},
    {kNoNumber, "errc::build", "Compiling or linking device code failed.", "",
     "Read the build log in the exception's message."},
    {kNoNumber, "errc::invalid", "A call was given a value that it does not allow."},
    {kNoNumber, "errc::memory_allocation", "Memory could not be allocated on the device."},
    {kNoNumber, "errc::platform", "The platform failed.", "", "Run `whydiff doctor`."},
    {kNoNumber, "errc::profiling", "Timings are not available for this event."},
    {kNoNumber, "errc::feature_not_supported", "The device lacks an optional feature that the host code asked for."},
    {kNoNumber, "errc::kernel_not_supported", "The kernel uses an optional feature that the device lacks.",
     "It uses double, perhaps only in a constant."},
    {kNoNumber, "errc::backend_mismatch", "An object was passed to a function of another backend."},
};

constexpr ErrorCode kLevelZeroCodes[] = {
    {0x70000001, "ZE_RESULT_ERROR_DEVICE_LOST", "The device hung, was reset or was removed.",
     "A kernel went out of bounds or ran into the watchdog.", "Check the kernel's log (dmesg)."},
    {0x70000002, "ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY", "The host has too little memory for the call."},
    {0x70000003, "ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY", "The device has too little memory for the call."},
    {0x70000004, "ZE_RESULT_ERROR_MODULE_BUILD_FAILURE", "The device's compiler refused the module.", "",
     "Read the module's build log."},
    {0x70000005, "ZE_RESULT_ERROR_MODULE_LINK_FAILURE", "The modules did not link.", "", "Read the build log."},
    {0x70000006, "ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET", "The device must be reset."},
    {0x70000007, "ZE_RESULT_ERROR_DEVICE_IN_LOW_POWER_STATE", "The device is asleep."},
    {0x70010000, "ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS", "This user may not do that.", "",
     "Check that you are in the group that owns /dev/dri/renderD*."},
    {0x70010001, "ZE_RESULT_ERROR_NOT_AVAILABLE", "Something else is using the resource."},
    {0x70020000, "ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE", "Something that the driver needs is missing.",
     "The graphics compiler's package is missing or of another release."},
    {0x78000001, "ZE_RESULT_ERROR_UNINITIALIZED", "No driver has started.",
     "None is installed, or it finds no GPU that this user may open.", "Run `whydiff doctor`."},
    {0x78000002, "ZE_RESULT_ERROR_UNSUPPORTED_VERSION", "The driver does not support this version of the API.",
     "The loader and the driver are from different releases."},
    {0x78000003, "ZE_RESULT_ERROR_UNSUPPORTED_FEATURE", "The driver or device lacks the feature."},
    {0x78000004, "ZE_RESULT_ERROR_INVALID_ARGUMENT", "An argument of the call is not allowed."},
    {0x78000005, "ZE_RESULT_ERROR_INVALID_NULL_HANDLE", "A handle is not valid."},
    {0x78000007, "ZE_RESULT_ERROR_INVALID_NULL_POINTER", "A pointer that is needed is null."},
    {0x7ffffffe, "ZE_RESULT_ERROR_UNKNOWN", "The driver failed, and does not say how.", "",
     "Check the kernel's log (dmesg), and update the driver."},
};

constexpr ErrorCode kOneDnnCodes[] = {
    {0, "dnnl_success", "The call succeeded."},
    {1, "dnnl_out_of_memory", "The call ran out of memory."},
    {2, "dnnl_invalid_arguments", "An argument of the call is not allowed.",
     "From creating an engine: there is no device of that kind and index. Otherwise, shapes or formats that do not "
     "agree.",
     "Run `whydiff doctor` to see which engines exist. ONEDNN_VERBOSE=all names the argument."},
    {3, "dnnl_unimplemented", "No implementation suits this combination of types, formats and attributes.",
     "The processor lacks the type, as most do f16 and bf16.",
     "Try f32 and the format `any`. ONEDNN_VERBOSE=dispatch says why each was refused."},
    {4, "dnnl_last_impl_reached", "There is no further implementation to step to."},
    {4, "dnnl_iterator_ends", "Before release 3: there is no further implementation to step to."},
    {5, "dnnl_runtime_error", "A primitive or engine failed while it ran.",
     "The OpenCL or SYCL runtime below it returned an error.",
     "Run `whydiff doctor`. ONEDNN_VERBOSE=all shows that runtime's own code."},
    {6, "dnnl_not_required", "The primitive does not use what was asked about."},
    {7, "dnnl_invalid_graph", "The graph is not valid."},
    {8, "dnnl_invalid_graph_op", "An operation of the graph does not match its schema."},
    {9, "dnnl_invalid_shape", "A shape in the graph cannot be inferred or compiled."},
    {10, "dnnl_invalid_data_type", "A type in the graph cannot be inferred or compiled."},
};

}  // namespace whydiff
