add_executable(ego-yardstick yardstick.cpp)
target_link_libraries(ego-yardstick PRIVATE ego::compiled)
