file(GLOB sources CONFIGURE_DEPENDS *.cpp ${WHYDIFF_SYSTEM}/*.cpp)
whydiff_library(platform SOURCES ${sources} USES core PRIVATE whydiff::rapidjson whydiff::system)
