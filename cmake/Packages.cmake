# What CPack makes: a tarball and, where dpkg's tools are, a .deb.

set(CPACK_GENERATOR TGZ)
find_program(RANKBIND_DPKG_SHLIBDEPS dpkg-shlibdeps)
if(RANKBIND_DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_PACKAGE_FILE_NAME rankbind-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The rankbind maintainers <nobody@rankbind.invalid>" CACHE STRING
    "Who answers for the packages; the default is no real address")
set(CPACK_PACKAGE_DESCRIPTION
    "It binds CPUs and memory and selects GPUs and NICs before the program starts,
as an mpirun or srun wrapper, a linked library or an LD_PRELOAD shim.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/CarryLibraries.cmake
                            ${CMAKE_CURRENT_LIST_DIR}/DebianFiles.cmake)
set(CPACK_RANKBIND_BINDIR ${CMAKE_INSTALL_BINDIR})
set(CPACK_RANKBIND_LIBDIR ${CMAKE_INSTALL_LIBDIR})

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# Without scripts of the package's own, CPack 3.25 adds some that call ldconfig (CPackDeb.cmake).
set(control ${PROJECT_BINARY_DIR}/debian)
file(WRITE ${control}/triggers "activate-noawait ldconfig\n")
foreach(script postinst postrm)
  file(WRITE ${control}/${script} "#!/bin/sh\nset -e\n")
endforeach()
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${control}/triggers ${control}/postinst ${control}/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libpmix2 | libpmix2t64") # loaded at run time, so not found by that

# `git archive` makes the source tarball; CPack's would take in the build folders.
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
