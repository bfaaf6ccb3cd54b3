cmake_minimum_required(VERSION 3.16)
project(consumer C)

find_package(brood 99 QUIET)
if(brood_FOUND)
  message(FATAL_ERROR "A version that does not exist was accepted")
endif()
find_package(brood 0.1 REQUIRED COMPONENTS static tls)

add_executable(shared consumer.c)
target_link_libraries(shared brood::brood)

add_executable(static consumer.c)
target_link_libraries(static brood::static)

add_executable(tls tls_consumer.c)
target_link_libraries(tls brood::tls)
