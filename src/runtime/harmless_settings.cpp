// The settings whose values may be shown. Each is a switch, a number, or a choice among the runtime's own names.
// None is a path, an address or free text.

#include <algorithm>

#include "protocol/llama.h"
#include "runtime/secrets.h"

namespace whydiff {
namespace {

/// From onnxruntime_session_options_config_keys.h.
constexpr std::string_view kOnnxRuntimeSession =
    "ep.context_embed_mode ep.context_enable ep.dynamic.workload_type ep.share_ep_contexts "
    "mlas.enable_gemm_fastmath_arm64_bfloat16 mlas.use_lut_gemm optimization.disable_specified_optimizers "
    "optimization.enable_cast_chain_elimination optimization.enable_gelu_approximation "
    "optimization.minimal_build_optimizations session.allow_released_opsets_only session.disable_aot_function_inlining "
    "session.disable_cpu_ep_fallback session.disable_double_qdq_remover session.disable_model_compile "
    "session.disable_prepacking session.disable_quant_qdq session.dynamic_block_base session.enable_quant_qdq_cleanup "
    "session.force_spinning_stop session.graph_optimizations_loop_level session.inter_op.allow_spinning "
    "session.intra_op.allow_spinning session.intra_op_thread_affinities session.load_model_format "
    "session.qdq_matmulnbits_accuracy_level session.qdqisint8allowed session.record_ep_graph_assignment_info "
    "session.set_denormal_as_zero session.strict_shape_type_inference session.use_device_allocator_for_initializers "
    "session.use_env_allocators session.x64quantprecision";

/// CUDA's, TensorRT's and CANN's are from their *_execution_provider_info.cc; QNN's and XNNPACK's from the C API's
/// header; WebGPU's from webgpu_provider_options.h.
constexpr std::string_view kOnnxRuntimeProviders =
    "device_id arena_extend_strategy cudnn_conv_algo_search cudnn_conv_use_max_workspace cudnn_conv1d_pad_to_nc1d "
    "do_copy_in_default_stream enable_cuda_graph enable_skip_layer_norm_strict_mode fuse_conv_bias gpu_mem_limit "
    "prefer_nhwc sdpa_kernel tunable_op_enable tunable_op_tuning_enable use_tf32 "
    "trt_auxiliary_streams trt_build_heuristics_enable trt_builder_optimization_level trt_cuda_graph_enable "
    "trt_dla_core trt_dla_enable trt_engine_cache_enable trt_fp16_enable trt_int8_enable trt_layer_norm_fp32_fallback "
    "trt_max_partition_iterations trt_max_workspace_size trt_min_subgraph_size trt_sparsity_enable trt_tactic_sources "
    "trt_timing_cache_enable "
    "enable_cann_graph npu_mem_limit op_select_impl_mode optypelist_for_implmode precision_mode "
    "backend_type htp_arch htp_graph_finalization_optimization_mode htp_performance_mode "
    "offload_graph_io_quantization profiling_level qnn_context_priority rpc_control_latency soc_model vtcm_mb "
    "enable_htp_fp16_precision intra_op_num_threads "
    "dawnBackendType defaultBufferCacheMode deviceId enableGraphCapture enableInt64 enableRobustness powerPreference "
    "preferredLayout storageBufferCacheMode uniformBufferCacheMode validationMode";

/// From openvino/runtime/properties.hpp, the file of that name for each device, and two of the CPU's internal ones.
constexpr std::string_view kOpenVino =
    "ACTIVATIONS_SCALE_FACTOR ALLOW_AUTO_BATCHING AUTO_BATCH_TIMEOUT CACHE_MODE COMPILATION_NUM_THREADS DEVICE_ID "
    "DYNAMIC_QUANTIZATION_GROUP_SIZE ENABLE_CPU_PINNING ENABLE_CPU_RESERVATION ENABLE_HYPER_THREADING ENABLE_MMAP "
    "ENABLE_RUNTIME_FALLBACK ENABLE_STARTUP_FALLBACK EXECUTION_MODE_HINT INFERENCE_NUM_THREADS "
    "INFERENCE_PRECISION_HINT KEY_CACHE_GROUP_SIZE KEY_CACHE_PRECISION KV_CACHE_PRECISION LOG_LEVEL "
    "MODEL_DISTRIBUTION_POLICY MODEL_PRIORITY NUM_STREAMS PERFORMANCE_HINT PERFORMANCE_HINT_NUM_REQUESTS PERF_COUNT "
    "SCHEDULE_POLICY SCHEDULING_CORE_TYPE VALUE_CACHE_GROUP_SIZE VALUE_CACHE_PRECISION WORKLOAD_TYPE "
    "CPU_DENORMALS_OPTIMIZATION CPU_SPARSE_WEIGHTS_DECOMPRESSION_RATE LP_TRANSFORMS_MODE SNIPPETS_MODE "
    "GPU_DISABLE_WINOGRAD_CONVOLUTION GPU_ENABLE_KERNELS_REUSE GPU_ENABLE_LOOP_UNROLLING GPU_ENABLE_SDPA_OPTIMIZATION "
    "GPU_HOST_TASK_PRIORITY GPU_QUEUE_PRIORITY GPU_QUEUE_THROTTLE "
    "NPU_BYPASS_UMD_CACHING NPU_COMPILER_DYNAMIC_QUANTIZATION NPU_COMPILER_TYPE NPU_DEFER_WEIGHTS_LOAD NPU_MAX_TILES "
    "NPU_PLATFORM NPU_QDQ_OPTIMIZATION NPU_RUN_INFERENCES_SEQUENTIALLY NPU_TILES NPU_TURBO";

bool has(std::string_view list, std::string_view key) { return std::ranges::count(split(list, ' '), key) > 0; }

}  // namespace

bool is_harmless_setting(std::string_view runtime, std::string_view key) {
  if (runtime == "ort") return has(kOnnxRuntimeSession, key) || has(kOnnxRuntimeProviders, key);
  // Its worker takes only numbers, switches and the names of types.
  if (runtime == "llama") return has(protocol::kLlamaSettings, key);
  return runtime == "openvino" && has(kOpenVino, key);
}

}  // namespace whydiff
