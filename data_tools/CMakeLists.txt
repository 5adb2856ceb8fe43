find_package(PkgConfig REQUIRED)
pkg_check_modules(FFMPEG REQUIRED IMPORTED_TARGET libavformat>=59.27 libavcodec libavutil libswscale libswresample)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libturbojpeg libutf8proc)
find_package(CURL REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(pugixml REQUIRED)

# What reads and makes data, for ego-data and for the trainers' predict.
file(GLOB sources CONFIGURE_DEPENDS */*.cpp conversations.cpp footage.cpp importing.cpp)
add_library(ego_data_tools STATIC ${sources})
# One translation unit, as most of their build time goes into the same headers.
set_target_properties(ego_data_tools PROPERTIES UNITY_BUILD ${EGO_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(ego_data_tools PUBLIC .)
target_link_libraries(ego_data_tools PUBLIC ego::compiled PkgConfig::CODECS PRIVATE CURL::libcurl PkgConfig::FFMPEG pugixml::pugixml)

add_executable(ego-data main.cpp)
target_link_libraries(ego-data PRIVATE ego_data_tools CLI11::CLI11)
target_compile_options(ego-data PRIVATE $<$<CONFIG:Release>:-O1>)  # only options and JSON
install(TARGETS ego-data)
install(PROGRAMS convert_weights.py TYPE BIN)
