#pragma once

/// Marks a function that Python calls through ctypes.
#ifdef _WIN32
#define WHYDIFF_EXPORT __declspec(dllexport)
#else
#define WHYDIFF_EXPORT __attribute__((visibility("default")))
#endif
