find_package(CLI11 REQUIRED)

add_executable(ego-classify classify.cpp)
target_link_libraries(ego-classify PRIVATE ego_data_tools CLI11::CLI11)
install(TARGETS ego-classify)

add_executable(quickstart quickstart.cpp)
target_link_libraries(quickstart PRIVATE ego::compiled)

add_executable(custom_task custom_task.cpp)
target_link_libraries(custom_task PRIVATE ego::compiled CLI11::CLI11)
