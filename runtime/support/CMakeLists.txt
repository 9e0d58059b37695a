rankbind_add_module(support
  SOURCES environment.cpp files.cpp id_set.cpp processes.cpp shell_words.cpp subprocess.cpp
          text.cpp trial.cpp
  PUBLIC fmt::fmt Threads::Threads)
# libc has iconv, but conda and Spack put GNU libiconv's header before libc's.
# CMake 3.25's FindIconv misses that.
find_library(RANKBIND_ICONV_LIBRARY iconv)
if(RANKBIND_ICONV_LIBRARY)
  target_link_libraries(rankbind_support PRIVATE ${RANKBIND_ICONV_LIBRARY})
endif()

rankbind_add_module(toml
  SOURCES toml.cpp
  PUBLIC rankbind_support tomlplusplus::tomlplusplus)
