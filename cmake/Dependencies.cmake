# The libraries that the rankbind command needs. Optional parts find their own.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.4)
pkg_check_modules(numa REQUIRED IMPORTED_TARGET numa)
pkg_check_modules(pmix REQUIRED IMPORTED_TARGET pmix>=3.1)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
find_package(tomlplusplus REQUIRED)
