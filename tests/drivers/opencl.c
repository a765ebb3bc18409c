// An OpenCL driver with one device that can only add vectors. Macros put a fault in:
//   FAULT_AT="clBuildProgram"   the call that has it, or "dlopen"
//   FAULT='return -5'           what happens there
//   WHEN='...'                  a condition for it
// NAME, TYPE, DEVICES and EXTENSIONS change what it lists, and SUM what it computes. For the loaders:
//   UNSAID=CL_PLATFORM_...      a question about the platform that it refuses
//   WITHHELD="clGet..."         a function that clGetExtensionFunctionAddress does not give
//   EXTRA='...'                 more code
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#ifndef _WIN32
#include <dlfcn.h>
#endif
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef FAULT_AT
#define FAULT_AT ""
#define FAULT
#endif
#ifndef WHEN
#define WHEN 1
#endif
#ifndef NAME
#define NAME "Paper Tiger"
#endif
#ifndef TYPE
#define TYPE CL_DEVICE_TYPE_GPU
#endif
#ifndef DEVICES
#define DEVICES 1
#endif
#ifndef EXTENSIONS
#define EXTENSIONS "cl_khr_icd"
#endif
#ifndef UNSAID
#define UNSAID 0
#endif
#ifndef WITHHELD
#define WITHHELD ""
#endif
#ifndef SUM
#define SUM a[i] + b[i]
#endif

typedef struct {
  const cl_icd_dispatch* dispatch;
  void* data;
} Object;

static const cl_icd_dispatch table;
static Object platform = {&table}, anything = {&table}, devices[2] = {{&table}, {&table}};
static Object* arguments[8];
// The position of the device that is in use, for WHEN.
static long device;

static cl_int step(const char* call) {
  if (strcmp(call, FAULT_AT) == 0 && (WHEN)) {
    FAULT;
  }
  return CL_SUCCESS;
}

__attribute__((constructor)) static void on_load(void) { step("dlopen"); }

static cl_int answer(const void* value, size_t size, size_t room, void* out, size_t* size_out) {
  if (size_out) *size_out = size;
  if (out && room < size) return CL_INVALID_VALUE;
  if (out) memcpy(out, value, size);
  return CL_SUCCESS;
}

static void* made(const char* call, cl_int* status) {
  cl_int result = step(call);
  if (status) *status = result;
  return result == CL_SUCCESS ? &anything : NULL;
}

static cl_int platforms(cl_uint room, cl_platform_id* out, cl_uint* count) {
  if (count) *count = 1;
  if (out) *out = (cl_platform_id)&platform;
  return step("clIcdGetPlatformIDsKHR");
}

static cl_int platform_info(cl_platform_id id, cl_uint what, size_t room, void* out, size_t* size) {
  if (what == UNSAID) return CL_INVALID_VALUE;
  const char* text = what == CL_PLATFORM_EXTENSIONS ? EXTENSIONS
                     : what == CL_PLATFORM_VERSION  ? "OpenCL 1.2"
                     : what == CL_PLATFORM_NAME     ? "Paper Platform"
                                                    : "PAPER";
  return answer(text, strlen(text) + 1, room, out, size);
}

static cl_int list_devices(cl_platform_id id, cl_device_type type, cl_uint room, cl_device_id* out, cl_uint* count) {
  cl_int status = step("clGetDeviceIDs");
  if (status != CL_SUCCESS) return status;
  if (DEVICES == 0 || (type & TYPE) == 0) return CL_DEVICE_NOT_FOUND;
  if (count) *count = DEVICES;
  for (cl_uint i = 0; out && i < room && i < DEVICES; ++i) out[i] = (cl_device_id)&devices[i];
  return CL_SUCCESS;
}

static cl_int device_info(cl_device_id id, cl_uint what, size_t room, void* out, size_t* size) {
  const cl_device_type type = TYPE;
  if (what == CL_DEVICE_TYPE) return answer(&type, sizeof type, room, out, size);
  return what == CL_DEVICE_NAME ? answer(NAME, sizeof NAME, room, out, size) : CL_INVALID_VALUE;
}

static void* create_context(void* properties, cl_uint count, Object** list, void* notify, void* user, cl_int* status) {
  device = list[0] - devices;
  return made("clCreateContext", status);
}

static void* create_queue(void* context, void* id, cl_ulong flags, cl_int* status) { return made("queue", status); }

static void* create_program(void* context, cl_uint count, void* sources, void* lengths, cl_int* status) {
  return made("program", status);
}

static cl_int build(void) { return step("clBuildProgram"); }

static cl_int build_log(void* program, void* id, cl_uint what, size_t room, void* out, size_t* size) {
  return answer("paper.bc is missing", 20, room, out, size);
}

static void* create_kernel(void* program, const char* name, cl_int* status) { return made(name, status); }

static void* create_buffer(void* context, cl_ulong flags, size_t size, void* contents, cl_int* status) {
  Object* buffer = malloc(sizeof(Object));
  *buffer = (Object){&table, memcpy(malloc(size), contents, size)};
  *status = CL_SUCCESS;
  return buffer;
}

static cl_int set_argument(void* kernel, cl_uint index, size_t size, Object** buffer) {
  arguments[index] = *buffer;
  arguments[index + 1] = NULL;
  return CL_SUCCESS;
}

static cl_int run(void* queue, void* kernel, cl_uint axes, void* offset, const size_t* global) {
  // The profile's kernel has more arguments, and is left undone.
  for (size_t i = 0; arguments[2] && !arguments[3] && i < global[0]; ++i) {
    float *a = arguments[0]->data, *b = arguments[1]->data, *sum = arguments[2]->data;
    sum[i] = SUM;
  }
  return step("clEnqueueNDRangeKernel");
}

static cl_int finish(void) { return step("clFinish"); }

static cl_int read_buffer(void* queue, Object* buffer, cl_bool blocking, size_t offset, size_t size, void* out) {
  memcpy(out, buffer->data, size);
  return CL_SUCCESS;
}

static cl_int release(void) { return CL_SUCCESS; }

static const cl_icd_dispatch table = {
    .clGetPlatformInfo = platform_info,
    .clGetDeviceIDs = list_devices,
    .clGetDeviceInfo = device_info,
    .clCreateContext = (void*)create_context,
    .clCreateCommandQueue = (void*)create_queue,
    .clCreateProgramWithSource = (void*)create_program,
    .clBuildProgram = (void*)build,
    .clGetProgramBuildInfo = (void*)build_log,
    .clCreateKernel = (void*)create_kernel,
    .clCreateBuffer = (void*)create_buffer,
    .clSetKernelArg = (void*)set_argument,
    .clEnqueueNDRangeKernel = (void*)run,
    .clFinish = (void*)finish,
    .clEnqueueReadBuffer = (void*)read_buffer,
    .clReleaseKernel = (void*)release,
    .clReleaseMemObject = (void*)release,
};

void* clGetExtensionFunctionAddress(const char* name) {
  if (strcmp(name, WITHHELD) == 0) return NULL;
  if (strcmp(name, "clGetPlatformInfo") == 0) return platform_info;
  return strcmp(name, "clIcdGetPlatformIDsKHR") == 0 ? platforms : NULL;
}

#ifdef EXTRA
EXTRA
#endif
