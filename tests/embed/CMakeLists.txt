# A project of its own, which uses an installed rewrite.
cmake_minimum_required(VERSION 3.25)
project(embed LANGUAGES CXX)
find_package(rewrite 1 CONFIG REQUIRED)
add_executable(embed main.cpp)
target_link_libraries(embed PRIVATE rewrite::rewrite)
