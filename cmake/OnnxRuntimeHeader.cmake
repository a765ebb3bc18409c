# Sets ONNXRUNTIME_INCLUDE_DIR to a folder with onnxruntime_c_api.h: an installed one, else one that is fetched.
# The worker asks for an old version of the API, so any header from 1.16 on serves every later library. But plugin
# providers need one from 1.22, and the record of where each node ran one from 1.24.
set(header_version 1.24.2)
set(fetched ${PROJECT_BINARY_DIR}/onnxruntime-header)

macro(find_onnxruntime_header)
  find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h
    HINTS ${ONNXRUNTIME_ROOT} ENV ONNXRUNTIME_ROOT ENV CONDA_PREFIX ${fetched}
          ${fetched}/onnxruntime-linux-x64-${header_version}
    PATH_SUFFIXES include include/onnxruntime include/onnxruntime/core/session onnxruntime onnxruntime/core/session)
endmacro()

find_onnxruntime_header()
if(NOT ONNXRUNTIME_INCLUDE_DIR)
  find_program(WHYDIFF_CONDA NAMES micromamba mamba conda)
  set(package "onnxruntime-cpp ==${header_version} *cpu")
  if(Python_EXECUTABLE)
    # pip and ./dev name a Python that has the build's requirements.
    message(STATUS "Fetching ONNX Runtime's header from conda-forge")
    execute_process(COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/packaging/conda_fetch.py ${fetched} ${package})
  elseif(WHYDIFF_CONDA)
    message(STATUS "Fetching ONNX Runtime's header from conda-forge")
    execute_process(COMMAND ${WHYDIFF_CONDA} create --yes --quiet --no-deps --prefix ${fetched} --override-channels
                            --channel conda-forge ${package})
  else()
    message(STATUS "Fetching ONNX Runtime's header from its release archive")
    set(releases https://github.com/microsoft/onnxruntime/releases/download)
    file(DOWNLOAD ${releases}/v${header_version}/onnxruntime-linux-x64-${header_version}.tgz ${fetched}.tgz
         TLS_VERIFY ON STATUS download)
    if(download MATCHES "^0;")
      file(ARCHIVE_EXTRACT INPUT ${fetched}.tgz DESTINATION ${fetched} PATTERNS "*/include/*")
    endif()
  endif()
  find_onnxruntime_header()
endif()
if(NOT ONNXRUNTIME_INCLUDE_DIR)
  message(FATAL_ERROR "Could not fetch onnxruntime_c_api.h. Unpack an ONNX Runtime release (1.16 or later) and set "
                      "ONNXRUNTIME_ROOT to its folder.")
endif()
file(STRINGS ${ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h api_version REGEX "^#define ORT_API_VERSION ")
string(REGEX MATCH "[0-9]+" api_version "${api_version}")
if(api_version LESS 24)
  message(WARNING "${ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h is from ONNX Runtime 1.${api_version}. Plugin providers "
                  "such as ort:webgpu need 1.22, and exact counts of their nodes 1.24. To have them, set "
                  "ONNXRUNTIME_INCLUDE_DIR to the folder of a later header.")
endif()
