find_package(benchmark REQUIRED)

include(order.cmake)
include(stencil.cmake)
