find_package(CLI11 REQUIRED)

add_executable(ego-classify classify.cpp)
target_link_libraries(ego-classify PRIVATE ego_data_tools CLI11::CLI11)
install(TARGETS ego-classify)
