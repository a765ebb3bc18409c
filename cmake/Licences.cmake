# A wheel carries the notices of the Debian packages that THIRD_PARTY.md lists, and the licences that those refer to.
if(NOT SKBUILD_METADATA_DIR)
  return()
endif()

function(whydiff_install_notice file name)
  file(REAL_PATH ${file} file)
  install(FILES ${file} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/bundled RENAME ${name}.txt OPTIONAL)
endfunction()

file(READ THIRD_PARTY.md tables)
string(REGEX MATCHALL "`[^`]+` \\|\n" last_cells "${tables}")
foreach(cell ${last_cells})
  string(REGEX MATCH "[^`]+" package "${cell}")
  whydiff_install_notice(/usr/share/doc/${package}/copyright ${package})
endforeach()
foreach(licence Apache-2.0 GPL-3 LGPL-2.1 MPL-2.0)
  whydiff_install_notice(/usr/share/common-licenses/${licence} ${licence})
endforeach()
