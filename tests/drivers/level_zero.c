// Level Zero's loader with one driver and one device. INIT is the body of zeInit.
#include <level_zero/ze_api.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

ze_result_t zeInit(ze_init_flags_t flags) { INIT; }

ze_result_t zeDriverGet(uint32_t* count, ze_driver_handle_t* drivers) {
  *count = 1;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGet(ze_driver_handle_t driver, uint32_t* count, ze_device_handle_t* devices) {
  *count = 1;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t device, ze_device_properties_t* properties) {
  strcpy(properties->name, "Paper GPU");
  return ZE_RESULT_SUCCESS;
}
