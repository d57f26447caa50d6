cmake_minimum_required(VERSION 3.20)
project(blur C)

find_package(vkern REQUIRED)
add_executable(blur main.c)
vkern_add_kernel(blur blur.json)
target_link_libraries(blur PRIVATE vkern::vkern)
