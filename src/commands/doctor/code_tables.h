#pragma once

#include <limits>

#include "runtime/opencl_errors.h"

namespace whydiff {

/// For a code that each implementation numbers in its own way.
constexpr long long kNoNumber = std::numeric_limits<long long>::min();

/// DPC++ before 2025, which otherwise uses OpenCL's numbers.
constexpr ErrorCode kPluginCodes[] = {
    {-999, "PI_ERROR_UNKNOWN"},
    {-998, "PI_ERROR_FUNCTION_ADDRESS_IS_NOT_AVAILABLE"},
    {-997, "PI_ERROR_COMMAND_EXECUTION_FAILURE"},
};

constexpr ErrorCode kNvidiaCodes[] = {
    {-9999, "an unnamed error"},
};

/// DPC++ from 2025.
constexpr ErrorCode kUnifiedRuntimeCodes[] = {
    {18, "UR_RESULT_ERROR_DEVICE_NOT_FOUND"},      {20, "UR_RESULT_ERROR_DEVICE_LOST"},
    {37, "UR_RESULT_ERROR_UNINITIALIZED"},         {38, "UR_RESULT_ERROR_OUT_OF_HOST_MEMORY"},
    {39, "UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY"},  {40, "UR_RESULT_ERROR_OUT_OF_RESOURCES"},
    {41, "UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE"}, {44, "UR_RESULT_ERROR_UNSUPPORTED_FEATURE"},
    {0x7ffffffe, "UR_RESULT_ERROR_UNKNOWN"},
};

constexpr ErrorCode kSyclCodes[] = {
    {kNoNumber, "errc::runtime"},
    {kNoNumber, "errc::kernel"},
    {kNoNumber, "errc::accessor"},
    {kNoNumber, "errc::nd_range"},
    {kNoNumber, "errc::event"},
    {kNoNumber, "errc::kernel_argument"},
    {kNoNumber, "errc::build"},
    {kNoNumber, "errc::invalid"},
    {kNoNumber, "errc::memory_allocation"},
    {kNoNumber, "errc::platform"},
    {kNoNumber, "errc::profiling"},
    {kNoNumber, "errc::feature_not_supported"},
    {kNoNumber, "errc::kernel_not_supported"},
    {kNoNumber, "errc::backend_mismatch"},
};

constexpr ErrorCode kLevelZeroCodes[] = {
    {0x70000001, "ZE_RESULT_ERROR_DEVICE_LOST"},
    {0x70000002, "ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY"},
    {0x70000003, "ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY"},
    {0x70000004, "ZE_RESULT_ERROR_MODULE_BUILD_FAILURE"},
    {0x70000005, "ZE_RESULT_ERROR_MODULE_LINK_FAILURE"},
    {0x70000006, "ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET"},
    {0x70000007, "ZE_RESULT_ERROR_DEVICE_IN_LOW_POWER_STATE"},
    {0x70010000, "ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS"},
    {0x70010001, "ZE_RESULT_ERROR_NOT_AVAILABLE"},
    {0x70020000, "ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE"},
    {0x78000001, "ZE_RESULT_ERROR_UNINITIALIZED"},
    {0x78000002, "ZE_RESULT_ERROR_UNSUPPORTED_VERSION"},
    {0x78000003, "ZE_RESULT_ERROR_UNSUPPORTED_FEATURE"},
    {0x78000004, "ZE_RESULT_ERROR_INVALID_ARGUMENT"},
    {0x78000005, "ZE_RESULT_ERROR_INVALID_NULL_HANDLE"},
    {0x78000007, "ZE_RESULT_ERROR_INVALID_NULL_POINTER"},
    {0x7ffffffe, "ZE_RESULT_ERROR_UNKNOWN"},
};

constexpr ErrorCode kOneDnnCodes[] = {
    {0, "dnnl_success"},          {1, "dnnl_out_of_memory"},     {2, "dnnl_invalid_arguments"},
    {3, "dnnl_unimplemented"},    {4, "dnnl_last_impl_reached"}, {4, "dnnl_iterator_ends"},
    {5, "dnnl_runtime_error"},    {6, "dnnl_not_required"},      {7, "dnnl_invalid_graph"},
    {8, "dnnl_invalid_graph_op"}, {9, "dnnl_invalid_shape"},     {10, "dnnl_invalid_data_type"},
};

}  // namespace whydiff
