/* Preloaded, it delays PMIx_Finalize by a second, as a busy node might. */
#include <dlfcn.h>
#include <stddef.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-identifier-naming): PMIx's name */
__attribute__((visibility("default"))) int PMIx_Finalize(const void* info, size_t count) {
  int (*finalize)(const void*, size_t) = NULL;
  *(void**)&finalize = dlsym(RTLD_NEXT, "PMIx_Finalize");
  sleep(1);
  return finalize(info, count);
}
