find_package(PkgConfig REQUIRED)
pkg_check_modules(FFMPEG REQUIRED IMPORTED_TARGET libavformat>=59.27 libavcodec libavutil libswscale libswresample)
find_package(CLI11 REQUIRED)

# What reads and makes data, for ego-data and for the trainers' predict.
add_library(ego_data_tools STATIC media/decode.cpp grid/align.cpp grid/grid.cpp simulate/classify.cpp)
target_include_directories(ego_data_tools PUBLIC .)
target_link_libraries(ego_data_tools PUBLIC ego::compiled PRIVATE PkgConfig::FFMPEG)

add_executable(ego-data main.cpp)
target_link_libraries(ego-data PRIVATE ego_data_tools CLI11::CLI11)
install(TARGETS ego-data)
